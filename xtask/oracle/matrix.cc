// Solves a system of equations in two ways with Eigen.
// Valgrind pretends to be another processor.
#define EIGEN_NO_CPUID
#include <Eigen/Dense>
#include <iostream>

int main() {
    const Eigen::MatrixXd matrix = Eigen::MatrixXd::Random(24, 24);
    const Eigen::VectorXd goal = Eigen::VectorXd::Random(24);
    const Eigen::VectorXd first = matrix.partialPivLu().solve(goal);
    const Eigen::VectorXd second = (matrix.transpose() * matrix).ldlt().solve(matrix.transpose() * goal);
    std::cout << ((first - second).norm() < 1e-6) << '\n';
}
