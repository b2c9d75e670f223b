# shellcheck shell=sh
# Packages: luajit

run() {
    exec luajit -e '
        io.open(os.getenv("READY"), "w"):close()
        io.read("*a")
        local ffi = require("ffi")
        ffi.cdef("void qsort(void *, size_t, size_t, int (*)(const int *, const int *));")
        local numbers = ffi.new("int[2000]")
        for n = 1, 2e7 do numbers[n % 2000] = n * 31 % 1009 end
        ffi.C.qsort(numbers, 2000, 4, function(a, b) return a[0] - b[0] end)
        print(numbers[1000], pcall(ffi.C.qsort, numbers, 9, 4, function() error("out", 0) end))
        io.flush()
        os.execute("wc -c /etc/hosts")'
}
