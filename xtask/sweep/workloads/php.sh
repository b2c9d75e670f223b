# shellcheck shell=sh
# Packages: php-cli

run() {
    # shellcheck disable=SC2016
    exec /usr/bin/php[0-9]* -n -r '
        touch(getenv("READY"));
        stream_get_contents(STDIN);
        $fiber = new Fiber(function () {
            for ($text = "", $n = 0; $n < 200000; $n++) Fiber::suspend($text = md5($text));
        });
        for ($last = $fiber->start(); !$fiber->isTerminated(); $last = $fiber->resume() ?? $last);
        echo preg_replace("/[a-f]+/", "-", $last), "\n", shell_exec("seq 3");'
}
