//! What differs between the guests.

pub struct Arch {
    pub name: &'static str,
    pub rust_target: &'static str,
    /// The prefix of the compilers and binutils, and the name of Debian's library folders.
    pub triplet: &'static str,
    pub debian: &'static str,
    pub kernel_package: &'static str,
    pub emulator_package: &'static str,
    /// The emulator and its machine.
    pub emulator: &'static str,
    /// The suffix of QEMU's virtio devices on that machine.
    pub virtio_bus: &'static str,
    pub console: &'static str,
}

pub const ALL: [Arch; 4] = [
    Arch {
        name: "ppc64le",
        rust_target: "powerpc64le-unknown-linux-gnu",
        triplet: "powerpc64le-linux-gnu",
        debian: "ppc64el",
        kernel_package: "linux-image-powerpc64le",
        emulator_package: "qemu-system-ppc",
        emulator: "qemu-system-ppc64 -cpu power9 -M pseries,x-vof=on,\
                   cap-cfpc=broken,cap-sbbc=broken,cap-ibs=broken,cap-ccf-assist=off",
        virtio_bus: "pci",
        console: "hvc0",
    },
    Arch {
        name: "aarch64",
        rust_target: "aarch64-unknown-linux-gnu",
        triplet: "aarch64-linux-gnu",
        debian: "arm64",
        kernel_package: "linux-image-cloud-arm64",
        emulator_package: "qemu-system-arm",
        emulator: "qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on,sve=off",
        virtio_bus: "pci",
        console: "ttyAMA0",
    },
    Arch {
        name: "armv7",
        rust_target: "armv7-unknown-linux-gnueabihf",
        triplet: "arm-linux-gnueabihf",
        debian: "armhf",
        kernel_package: "linux-image-armmp",
        emulator_package: "qemu-system-arm",
        emulator: "qemu-system-arm -M virt,highmem=off",
        virtio_bus: "device",
        console: "ttyAMA0",
    },
    Arch {
        name: "x86_64",
        rust_target: "x86_64-unknown-linux-gnu",
        triplet: "x86_64-linux-gnu",
        debian: "amd64",
        kernel_package: "linux-image-cloud-amd64",
        emulator_package: "qemu-system-x86",
        emulator: "qemu-system-x86_64 -M q35 -cpu max",
        virtio_bus: "pci",
        console: "ttyS0",
    },
];

impl Arch {
    pub fn named(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|arch| arch.name == name)
    }

    /// The host's own build and compilers serve such a guest.
    pub fn is_host(&self) -> bool {
        self.name == std::env::consts::ARCH
    }

    pub fn tool(&self, name: &str) -> String {
        format!("{}-{name}", self.triplet)
    }

    pub fn compiler_package(&self) -> String {
        if self.is_host() {
            "g++".into()
        } else {
            format!("g++-{}", self.triplet.replace('_', "-"))
        }
    }
}
