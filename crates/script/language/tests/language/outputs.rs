//! Small scripts, and exactly what they print.

use crate::host::check;

pub const CASES: &[(&str, &str)] = &[
    ("global a probe begin { a[4] = 1; foreach (argv in a) print(argv) }", "4"),
    (
        r#"function f(n):2 { return "late " . sprint(n) } function f() { return "none " }
           function f(n) { if (n++ > 0) next; return "early " } probe begin { print(f(), f(0), f(5)) }"#,
        "none early late 5",
    ),
    (
        r#"global s probe begin { s[7] <<< -1; s[7] <<< 12; s[7] <<< 15; print(@hist_log(s[7])[68], " ")
           foreach (n = b in @hist_linear(s[7], 0, 20, 10) limit 4) { if (b == 1) continue; printf("%d=%d ", b, n) } }"#,
        "2 0=1 2=2 3=0 ",
    ),
    (
        r#"global last, odd, kinds probe timer.us(200).randomize(50) {
           gap = local_clock_ns() - last; last += gap; odd += gap < 150000 || gap > 250000; kinds[gap] = 1 }
           probe end { foreach (gap in kinds) n++; print(odd, n > 5) }"#,
        "01",
    ),
    ("probe timer.jiffies(10000) { print(1) } probe end { print(2) }", "2"),
    (r#"probe begin { n = -1; print(9 << n, " ", 9 >> n) }"#, "9 9"),
    (
        "probe a.x = begin { print(1) } probe b = a { } probe b.x = begin { print(2) } probe b.x { }",
        "2",
    ),
    ("probe begin(1) { exit() } probe begin(2) { print(1) } probe end { print(2) }", "2"),
    (r#"probe begin { printf("%#c%#c%1b", 27, 7, 65); print_char(66) }"#, r"\033\aAB"),
    (
        r#"probe begin { print(strlen("a\0b"), " ", strtol("0X1F", 16), " ", strtol("017", 0)) }"#,
        "1 31 15",
    ),
    ("global a probe begin { a[1] = 5; a[2] = 6; foreach (v- = k in a) print(v) }", "65"),
    ("probe x = begin { print(1) }, { print(3) } probe x { print(2 + unset) }", "123"),
    (
        r#"probe begin { print(errno_str(-2), signal_str(9), argc, argv[2], ntohs(0x3412)) }"#,
        "ENOENTSIGKILL26 * 74660",
    ),
    (
        r#"probe begin { print(MAJOR(usrdev2kerndev(0x801)), MINOR(MKDEV(8, 3)), " ", ip_ntop(0x100007f)) }"#,
        "83 127.0.0.1",
    ),
    (r#"probe begin { %( kernel_v > "2.6.32" %? print("new") %) }"#, "new"),
    ("\u{feff}# a\r\nprobe oneshot { // b\r\n/* c */ println(\"a\" \"\\x42\\103\") }\r\n", "aBC\n"),
    ("global n, sum probe $1 { n++; sum += $x } probe end { printd(\" \", n, sum) }", "3 6"),
    (
        "probe begin { printd(\",\", 1 + 2 * 3, -7 / 2, 1 << 4 | 1, ~0, -1 >>> 63, 010) }",
        "7,-3,17,-1,1,8",
    ),
    (r#"probe begin { s .= "a"; s .= "b"; print(s < "b" ? s . "!" : "no", i++, ++i) }"#, "ab!02"),
    (
        "probe begin { print($2, @2, $#) %( $# > 2 %? print($3) %: print(\"few\") %) }",
        "426 * 72few",
    ),
    ("@define twice(x) %( %( 1 < 2 %? 2 %) * (@x) %) probe begin { print(@twice(1 + 2)) }", "6"),
    ("function f(n) { return n < 2 ? n : f(n - 1) + f(n - 2) } probe begin { print(f(10)) }", "55"),
    (
        r#"function f:string(s) { if (s == "") return "-" } probe begin { print(f(""), f("a")) }"#,
        "-",
    ),
    (
        "probe begin { for (i = 0; ; i++) { if (i == 1) continue; if (i > 3) break; print(i) }
         while (i--) print(i); next; print(9) }",
        "0233210",
    ),
    (
        r#"global a probe begin { a["x",1] = 5; a["y",1] = 9; a["x",2] = 7
           foreach (v = [s,n] in a- limit 2) print(s, n, v, " ")
           foreach ([s,n-] in a["x",*]) print(n)
           delete a[*,1]; print(" ", ["x",2] in a, ["y",*] in a); delete a; print(["x",2] in a) }"#,
        "y19 x27 21 100",
    ),
    ("global a%[2] probe $1 { a[$x] = 1 } probe end { foreach (k in a) print(k) }", "23"),
    (
        "global s probe $1 { s[$x % 2] <<< $x * 10 } probe end { foreach (k in s @sum+)
         printdln(\" \", @count(s[k]), @sum(s[k]), @min(s[k]), @max(s[k]), @avg(s[k]),
         @variance(s[k])) }",
        "1 20 20 20 20 0\n2 40 10 30 20 200\n",
    ),
    (r#"probe begin { try { print(1 / 0) } catch (e) { print(e) } }"#, "division by 0"),
    (r#"probe begin { if ("ab12" =~ "([a-z]+)(\d+)") print(matched(2), "a" !~ "b") }"#, "121"),
    (
        r#"probe begin { printf("%5d|%-4s|%04x|%#lx|%p|%c|%.2s|%*d|%+d|%u|%%", -3, "a", 255, 16, 1,
           65, "xyz", 3, 7, 1, -1) }"#,
        "   -3|a   |00ff|0x10|0x1|A|xy|  7|+1|18446744073709551615|%",
    ),
    (
        r#"probe begin { printd("|", strlen("abc"), substr("abcd", 1, 2), isinstr("ab", "b"),
           strtol("ff", 16), str_replace("aba", "a", "c"), tokenize("a,,b", ","), tokenize("", ","),
           ctime(951782400)) }"#,
        "3|bc|1|255|cbc|a|b|Tue Feb 29 00:00:00 2000",
    ),
    (
        r#"probe $1 { printd("|", pid(), tid(), target(), execname(), ppfunc(), pp(), pn(),
           int_arg(1), uint_arg(1), user_short(1), user_uint8(1), user_string_n(1, 2),
           user_string(0, "?"), ""); print_ubacktrace(); exit() }"#,
        "10|11|10|app|work|here|process.function(\"work\")|-1|4294967295|-1|255|he|?|work\nmain\n",
    ),
    (
        "probe $1.return { print(gettimeofday_us() - @entry(gettimeofday_us()), $return) }",
        "110220330",
    ),
    ("probe $1.return { print(@choose_defined(@entry($gone), @entry($x))) }", "123"),
    (
        r#"function f(p) { return @cast(p, "t")->a[2] } probe $1 { print($x, f(5), " ") }"#,
        "17 27 37 ",
    ),
    (
        r#"probe a = $1 { y = $x; if (y == 2) next } probe b += a { print(";") }
           probe b { print(y) }"#,
        "1;3;",
    ),
    (
        r#"probe $1 { printf("%m|%.2m|%#.3m|%.*M|%4M|%6.1M|", 1, 1, 1, $x + 1, $x, 1, 1); exit() }"#,
        r"h|hi|hi\n|6869|68690a68|    68|",
    ),
    ("probe $1.return { print(returnval(), &$x[1][2], ppid(), uaddr()); exit() }", "10494096"),
    (
        r#"function f(p) { return @cast(p, "t")->a } probe $1.return { print(@entry(f($x)), f(7)) }"#,
        "172737",
    ),
    ("global on probe $1 if (on) { print($x) } probe timer.us(1500) { on = !on }", "2"),
    ("probe end { print(3) } probe begin { print(2) } probe begin(-1) { print(1) }", "123"),
    ("probe timer.{ms(3),hz(250)} { print(local_clock_ms()) }", "34"),
    ("probe timer.ms(2) { print(local_clock_ms()) } probe never { print(0) }", "24"),
    (
        r#"global n, a, s probe $1 { n++; a[execname(), $x > 1]++; s <<< $x }"#,
        "n=3\na[\"app\",1]=2\na[\"app\",0]=1\ns @count=3 @min=1 @max=3 @sum=6 @avg=2\n",
    ),
];

#[test]
fn scripts_print_what_they_should() {
    for (script, expected) in CASES {
        check(script, expected);
    }
}

#[test]
fn histograms_have_systemtaps_layout() {
    let head = format!("value |{} count\n", "-".repeat(50));
    let rows = |rows: &[(&str, usize)]| -> String {
        rows.iter().map(|&(label, n)| format!("{label:>5} |{:50} {n}\n", "@".repeat(n))).collect()
    };
    let script = "global h probe begin { h <<< 1; h <<< 1; h <<< 300; print(HISTOGRAM) }";
    let low = rows(&[("0", 0), ("1", 2), ("2", 0), ("4", 0)]);
    let high = rows(&[("64", 0), ("128", 0), ("256", 1), ("512", 0), ("1024", 0)]);
    check(&script.replace("HISTOGRAM", "@hist_log(h)"), &format!("{head}{low}      ~\n{high}\n"));
    let linear = rows(&[("0", 2), ("10", 0), ("20", 0), (">20", 1)]);
    check(&script.replace("HISTOGRAM", "@hist_linear(h, 0, 20, 10)"), &format!("{head}{linear}\n"));
}
