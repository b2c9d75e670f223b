"""Installs a conda-forge package with the conda project's library, where micromamba is absent.

Usage: conda_install.py PREFIX SPEC
"""

import asyncio
import sys

import rattler


async def install(prefix: str, spec: str) -> None:
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=virtual)
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
