"""Start-up, and launch checks at growing sizes: `python -m tests.benchmarks.commands`."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

ENCODING = """
import layoutalg as la
e = la.TileDistributionEncoding((), ((2, 4, 16), (4, 8)), ((1,), (1, 2)), ((1,), (2, 0)), (1, 2), (0, 1))
"""
IMPORTS = "-c", "import numpy, networkx, sympy"
SYMBOLIC = "--filter Y,X --stride S --pad P --assume C%8==0"
LAUNCHES = (
    "image-to-column --shape 8,56,56,64 --pad 1",
    "image-to-column --shape 80,56,56,64 --pad 1",
    f"image-to-column --shape N,H,W,C {SYMBOLIC}",
    "permute --shape 16,1000,1000",
    "permute --shape 160,1000,1000",
    "permute --shape N,H,W --assume W%2==0",
)


def seconds(*arguments, repeats):
    """The best CPU time of a whole process, which must succeed."""
    times = []
    for _ in range(repeats):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(times)


def main():
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "encoding.py")).write_text(ENCODING)
        ours = seconds("-m", "layoutalg", "check", source, repeats=5)
    imports = seconds(*IMPORTS, repeats=5)
    print(f"check of an encoding {ours:.2f} s, the three imports {imports:.2f} s: {ours / imports:.2f}x")
    for launch in LAUNCHES:
        command = "-m", "layoutalg", "check", *launch.split()
        rounds = [(seconds(*command, repeats=1), seconds(*IMPORTS, repeats=1)) for _ in range(3)]
        ours, imports = map(min, zip(*rounds))  # in turns, so that both meet the same load
        print(f"check {launch}: {ours:.1f} s, {ours / imports:.1f}x the imports")


if __name__ == "__main__":
    main()
