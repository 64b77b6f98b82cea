"""Records what real ClickHouse prints for SQL scripts: `./x record [SCRIPT or FOLDER ...]`."""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

from tests.harness.reference import Reference
from tests.sql.script import FOLDER, expected_path, find_scripts, reference_transcript


def main() -> None:
    parser = argparse.ArgumentParser(prog="./x record", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[FOLDER], help="scripts or folders (default: all)")
    scripts = [script for path in parser.parse_args().paths for script in find_scripts(path)]
    with tempfile.TemporaryDirectory() as folder, closing(Reference(Path(folder))) as reference:
        for script in scripts:
            try:
                printed, errors = reference_transcript(script, reference)
            except (OSError, ValueError) as error:
                parser.exit(1, f"{script}: {error}\n")
            expected_path(script).write_bytes(printed)
            # Shown so that a typo is not recorded unseen as an expected error.
            print(expected_path(script), *(f"  {error[:160]}" for error in errors), sep="\n")


if __name__ == "__main__":
    main()
