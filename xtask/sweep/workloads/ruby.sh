# shellcheck shell=sh
# Packages: ruby

# Each thread has a megabyte of the interpreter on its stack, which every event with a stack copies.
run() {
    # shellcheck disable=SC2016 # The dollar signs are Ruby's.
    exec ruby -w -rdigest/md5 -e '
        File.write(ENV["READY"], "")
        $stdin.read
        threads = (1..3).map { |n| Thread.new { (1..200).reduce(n.to_s) { |text, _| Digest::MD5.hexdigest(text) } } }
        puts threads.map(&:value)
        fibers = (1..40).map { |n| Fiber.new { 50.times { |k| Fiber.yield n * k } } }
        puts (1..50).sum { fibers.sum(&:resume) }
        def deep(n) = deep(n + 1) + 1
        begin; deep(0); rescue SystemStackError; puts "overflow"; end
        $stdout.flush
        Process.wait(fork { puts `seq 3` })'
}
