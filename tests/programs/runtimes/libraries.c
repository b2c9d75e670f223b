/* Spends half a second in a library whose hot code is hand-written assembly. A macro chooses the library. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#if defined GMP
#include <gmp.h>

static void turn(void)
{
    mpz_t power, product;
    mpz_inits(power, product, NULL);
    mpz_ui_pow_ui(power, 7, SIZE * 50);
    mpz_mul(product, power, power);
    mpz_add_ui(power, power, 12);
    mpz_tdiv_q(product, product, power);
    mpz_gcd(product, product, power);
    mpz_clears(power, product, NULL);
}
#elif defined OPENBLAS
#include <cblas.h>

static void turn(void)
{
    enum { SIDE = SIZE / 4 + 3 };
    static double left[SIDE * SIDE], right[SIDE * SIDE], product[SIDE * SIDE];
    static float single[3][SIDE * SIDE];
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, SIDE, SIDE, SIDE, 2, left, SIDE, right, SIDE,
                1, product, SIDE);
    cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, SIDE, SIDE, SIDE, 2, single[0], SIDE,
                single[1], SIDE, 1, single[2], SIDE);
    cblas_daxpy(SIDE * SIDE, 3, left, 1, product, 1);
}
#elif defined OPENSSL
#include <openssl/bn.h>
#include <openssl/evp.h>

static void turn(void)
{
    static unsigned char plain[SIZE * 64], sealed[sizeof plain + 32], key[64];
    const EVP_CIPHER *ciphers[] = {EVP_aes_128_gcm(), EVP_aes_256_ctr(), EVP_chacha20_poly1305()};
    const EVP_MD *digests[] = {EVP_sha1(), EVP_sha512(), EVP_sha3_512()};
    for (int i = 0; i < 3; i++) {
        int length;
        EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
        EVP_EncryptInit(context, ciphers[i], key, key);
        EVP_EncryptUpdate(context, sealed, &length, plain, sizeof plain);
        EVP_CIPHER_CTX_free(context);
        EVP_Digest(sealed, sizeof plain, key, NULL, digests[i], NULL);
    }
    BN_CTX *scratch = BN_CTX_new();
    BIGNUM *modulus = BN_get_rfc3526_prime_2048(NULL);
    BIGNUM *number = BN_bin2bn(sealed, SIZE / 8 + 1, NULL);
    BN_mod_exp_mont_consttime(number, number, number, modulus, scratch, NULL);
    BN_free(number);
    BN_free(modulus);
    BN_CTX_free(scratch);
}
#else
/* musl has no unwind tables at all. */
static int compare(const void *one, const void *other)
{
    return strcmp(one, other);
}

static void turn(void)
{
    char(*lines)[32] = calloc(SIZE, sizeof *lines);
    for (int i = 0; i < SIZE; i++)
        snprintf(lines[i], sizeof *lines, "%g %x", strtod("1.25e3", NULL) / (i + 1), i);
    qsort(lines, SIZE, sizeof *lines, compare);
    free(lines);
}
#endif

int main(void)
{
    /* With a small size it runs once, for a tracer that steps through it. */
    do
        turn();
    while (SIZE >= 1000 && clock() < CLOCKS_PER_SEC / 2);
    return 0;
}
