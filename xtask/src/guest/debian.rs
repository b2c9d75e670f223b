//! A guest's kernel and root filesystem, unpacked from Debian's packages.

use super::arch::Arch;
use crate::apt::{self, Apt, Suite};
use crate::cache;
use crate::process::{pipeline, run, stdout_of};
use anyhow::{Context, Result};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

/// These packages are downloaded with their dependencies.
const PROGRAMS: &str = "bash busybox-static coreutils dash diffutils findutils grep libatomic1 \
    libc-bin libc6 libc6-dbg libgcc-s1 liblttng-ust1 libstdc++6 linux-perf mawk mount python3 sed util-linux";
/// These packages are for the cross compiler, and are downloaded without their dependencies.
const HEADERS: &str = "liblttng-ust-dev liburcu-dev systemtap-sdt-dev";
/// The port's drivers, and some for tests to load and probe.
const MODULES: &str = "virtio virtio_ring virtio_mmio virtio_pci virtio_pci_legacy_dev \
    virtio_pci_modern_dev virtio_console binfmt_misc dummy loop";
/// These paths stay out of the initramfs, since each boot copies all of it under emulation.
const EXCLUDED: &str = "./usr/share/* ./usr/include/* ./usr/lib/python3*/pydoc_data/* \
    ./usr/lib/*/perl* ./usr/lib/*/gconv/* ./usr/bin/perl* ./usr/bin/trace *.a";

pub struct System(PathBuf);

impl System {
    pub fn ensure(arch: &Arch) -> Result<Self> {
        let wanted = (arch.kernel_package, PROGRAMS, HEADERS);
        let name = format!("packages-{}", arch.name);
        let packages = cache::folder("guest", &name, wanted, |folder| download(arch, folder))?;
        let name = format!("system-{}", arch.name);
        let cache_key = (wanted, MODULES, EXCLUDED);
        cache::folder("guest", &name, cache_key, |folder| Self(folder.into()).unpack(&packages))
            .map(Self)
    }

    pub fn kernel(&self) -> PathBuf {
        self.0.join("kernel")
    }

    pub fn root(&self) -> PathBuf {
        self.0.join("root")
    }

    pub fn archive(&self) -> PathBuf {
        self.0.join("root.cpio")
    }

    fn unpack(&self, packages: &Path) -> Result<()> {
        let root = self.root();
        apt::make_root(&root)?;
        fs::create_dir_all(root.join("opt/busybox"))?;
        for entry in fs::read_dir(packages)? {
            let package = entry?.path();
            let name = package.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with("linux-image-") {
                self.unpack_kernel(&package)?;
            } else if name.ends_with(".deb") {
                apt::extract(&package, &root)?;
            }
        }
        pack(&root, EXCLUDED, File::create(self.archive())?)
    }

    fn unpack_kernel(&self, package: &Path) -> Result<()> {
        let whole = self.0.join("kernel-package");
        fs::create_dir(&whole)?;
        apt::extract(package, &whole)?;
        let find = |name: &str| {
            let mut find = Command::new("find");
            stdout_of(find.current_dir(&whole).args([".", "-type", "f", "-name", name]))
        };
        fs::rename(whole.join(find("vmlinu[xz]-*")?.trim()), self.kernel())?;
        let modules = MODULES.split_whitespace().map(|name| format!("{name}.ko*"));
        for name in modules.chain(["config-*".into()]) {
            for file in find(&name)?.lines() {
                let kept = self.root().join(file);
                fs::create_dir_all(kept.parent().context("a file has a folder")?)?;
                fs::rename(whole.join(file), kept)?;
            }
        }
        Ok(fs::remove_dir_all(whole)?)
    }
}

fn download(arch: &Arch, folder: &Path) -> Result<()> {
    let apt = Apt::new(folder, arch.debian, Suite::Stable)?;
    apt.download_with_dependencies(PROGRAMS.split_whitespace())?;
    let depends = stdout_of(apt.command("apt-cache").args(["depends", arch.kernel_package]))?;
    let kernel = depends.lines().find_map(|line| line.trim().strip_prefix("Depends: "));
    let kernel = kernel.with_context(|| format!("{} names no kernel", arch.kernel_package))?;
    run(apt.command("apt-get").args(["-qq", "download", kernel]).args(HEADERS.split_whitespace()))?;
    apt.finish()
}

/// Appends a folder to an initramfs, but for the paths that match the globs of `excluded`.
pub fn pack(folder: &Path, excluded: &str, archive: File) -> Result<()> {
    let line = r#"find . "$@" -print0 | cpio --quiet -0 -o -H newc -R 0:0"#;
    let tests = excluded.split_whitespace().flat_map(|glob| ["!", "-path", glob]);
    run(pipeline(line, folder).args(tests).stdout(archive))
}
