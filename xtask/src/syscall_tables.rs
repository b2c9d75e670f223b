//! `cargo xtask syscall-tables`: takes the numbers of system calls and the values of their flags from
//! each architecture's headers.

use crate::packages;
use crate::process::stdout_of;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use tracewright_testkit::{Scratch, workspace_root};

const X86: &str = "gcc";
const AARCH64: &str = "aarch64-linux-gnu-gcc";
const ARM: &str = "arm-linux-gnueabihf-gcc";
const PPC64: &str = "powerpc64le-linux-gnu-gcc";

/// Has a compiler work out constant expressions, as 32-bit numbers.
fn evaluate(compiler: &str, headers: &str, expressions: &[String]) -> Result<Vec<u32>> {
    let prints = expressions.iter().map(|it| format!("asm(\"=%c0\" :: \"i\"((int)({it})));\n"));
    let body = format!("void values(void) {{\n{}}}", prints.collect::<String>());
    let assembly = compile(compiler, headers, &body, &["-S"])?;
    let values = assembly.lines().filter_map(|line| line.trim().strip_prefix('='));
    values.map(|value| Ok(value.parse::<i32>()?.cast_unsigned())).collect()
}

fn compile(compiler: &str, headers: &str, body: &str, flags: &[&str]) -> Result<String> {
    let scratch = Scratch::new();
    let source = scratch.path("values.c");
    let includes: String = headers.split(',').map(|it| format!("#include <{it}>\n")).collect();
    fs::write(&source, includes + body)?;
    stdout_of(Command::new(compiler).arg("-D_GNU_SOURCE").args(flags).args(["-o", "-"]).arg(source))
}

fn numbers(old: &str) -> Result<String> {
    let (comments, rows): (Vec<_>, Vec<_>) = old.lines().partition(|line| line.starts_with('#'));
    let rows = rows.iter().filter_map(|row| row.split_once(' '));
    let mut table: BTreeMap<String, Vec<String>> =
        rows.map(|(name, rest)| (name.into(), rest.split(' ').map(Into::into).collect())).collect();
    let columns = [X86, X86, AARCH64, ARM, PPC64];
    for (column, compiler) in columns.into_iter().enumerate() {
        let header = if column == 1 { "asm/unistd_32.h" } else { "asm/unistd.h" };
        let macros = compile(compiler, header, "", &["-E", "-dM"])?;
        let defined = macros.lines().filter_map(|line| line.strip_prefix("#define __NR_"));
        let names: Vec<_> = defined
            .filter_map(|rest| rest.split(' ').next())
            .filter(|name| !name.contains(char::is_uppercase))
            .filter(|name| !["syscalls", "arch_specific_syscall"].contains(name))
            .collect();
        let expressions: Vec<_> = names.iter().map(|name| format!("__NR_{name}")).collect();
        for (name, number) in names.into_iter().zip(evaluate(compiler, header, &expressions)?) {
            let row = table.entry(name.into()).or_insert_with(|| vec!["-".into(); columns.len()]);
            row[column] = number.to_string();
        }
    }
    let rows = table.into_iter().map(|(name, row)| format!("{name} {}\n", row.join(" ")));
    Ok(comments.join("\n") + "\n" + &rows.collect::<String>())
}

fn constants(old: &str) -> Result<String> {
    let mut sets = old.split("\n[");
    let mut new = sets.next().unwrap_or_default().to_owned();
    for set in sets {
        let (title, rows) = set.split_once("]\n").context("a set has no title")?;
        let headers = title.rsplit(' ').next().unwrap_or_default();
        let names: Vec<_> =
            rows.lines().filter_map(|row| Some(row.split(' ').next()?.to_owned())).collect();
        let columns = [X86, AARCH64, ARM, PPC64].map(|it| evaluate(it, headers, &names));
        let columns = columns.into_iter().collect::<Result<Vec<_>>>()?;
        new += &format!("\n[{title}]\n");
        for (row, name) in names.iter().enumerate() {
            let mut values: Vec<_> = columns.iter().map(|it| format!("{:#x}", it[row])).collect();
            if values.iter().all(|value| *value == values[0]) {
                values.truncate(1);
            }
            new += &format!("{name} {}\n", values.join(" "));
        }
    }
    Ok(new)
}

pub fn run() -> Result<()> {
    packages::ensure(&[
        "gcc-aarch64-linux-gnu",
        "gcc-arm-linux-gnueabihf",
        "gcc-powerpc64le-linux-gnu",
        "libc6-dev-arm64-cross",
        "libc6-dev-armhf-cross",
        "libc6-dev-ppc64el-cross",
    ])?;
    let rewrite = |name: &str, renew: fn(&str) -> Result<String>| {
        let path = workspace_root().join("crates/base/syscalls/tables").join(name);
        Ok(fs::write(&path, renew(&fs::read_to_string(&path)?)?)?)
    };
    rewrite("numbers.txt", numbers).and_then(|()| rewrite("constants.txt", constants))
}
