#!/usr/bin/env python3
"""copy_licences.py PREFIX LIBRARY FOLDER: copies the licences of the conda package that a library came in."""

import json
import shutil
import sys
from pathlib import Path


def main(prefix: Path, library: Path, folder: Path) -> int:
    wanted = str(library.resolve().relative_to(prefix.resolve()))
    for record in (prefix / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        if wanted not in package["files"]:
            continue
        target = folder / f"{package['name']}-{package['version']}"
        target.mkdir(parents=True, exist_ok=True)
        (target / "SPDX").write_text(package["license"] + "\n")
        texts = Path(package["extracted_package_dir"], "info", "licenses")
        if texts.is_dir():
            shutil.copytree(texts, target, dirs_exist_ok=True)
        return 0
    print(f"no package in {prefix} has {wanted}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:4])))
