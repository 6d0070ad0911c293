"""What fine-tuning with defaults gains on pairs, scored on other photos. Prints JSON.

taskset -c 0,1 python benchmarks/fine_tuning.py PHOTOS > benchmarks/results/fine-tuning.json

Every third photo is kept from training. Inputs are blurred, shrunk with bicubic, given Gaussian noise and
saved in 8 bits; the `clean` ones are only shrunk, which the shipped models already suit.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter


def write_pairs(photos: list[Path], folder: Path, scale: int, blur: float, noise: float) -> None:
    random = np.random.default_rng(0)
    for number, path in enumerate(photos):
        large = np.asarray(Image.open(path).convert("RGB"))
        height, width = (side // scale for side in large.shape[:2])
        large = large[: height * scale, : width * scale]
        planes = gaussian_filter(large.astype(np.float32), (blur, blur, 0)).transpose(2, 0, 1)
        small = np.dstack([Image.fromarray(one).resize((width, height), Image.BICUBIC) for one in planes])
        small = (small + random.normal(0, noise, small.shape)).round().clip(0, 255).astype(np.uint8)
        for kind, pixels in ("LR", small), ("HR", large):
            file = folder / ("others" if number % 3 == 2 else "mine") / kind / f"{number:04}.png"
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(file, compress_level=1)


def hyperinr(*words: object) -> dict:
    command = [sys.executable, "-m", "hyperinr.cli.main", *map(str, words), "--device", "cpu", "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("photos", type=Path, help="a folder of PNG photos that the model was not trained on")
    add("--images", type=int, default=150, help="take only the first so many")
    add("--model", default="photos-sr")
    add("--minutes", type=float, default=2)
    add("--scale", type=int, default=2)
    add("--blur", type=float, default=1.5, help="the Gaussian's deviation, in pixels of the target")
    add("--noise", type=float, default=5, help="its deviation, in 255ths")
    add("--rows", nargs="+", choices=["degraded", "clean"], default=["degraded", "clean"])
    args = parser.parse_args()
    photos, found = sorted(args.photos.glob("*.png"))[: args.images], {}
    for row in args.rows:
        flaws = {"blur": args.blur * (row != "clean"), "noise": args.noise * (row != "clean")}
        with tempfile.TemporaryDirectory() as scratch:
            mine, others, tuned = (Path(scratch, name) for name in ("mine", "others", "tuned"))
            write_pairs(photos, Path(scratch), args.scale, **flaws)
            record = hyperinr("train", mine, "-o", tuned, "--from", args.model, "--minutes", args.minutes)
            (trial,) = hyperinr("evaluate", args.model, tuned, "--data", others)["trials"]
        methods, gain = trial["methods"], trial["methods"][str(tuned)]["gains"][args.model]
        found[row] = {
            "model": args.model,
            "scale": args.scale,
            **flaws,
            **{key: record[key] for key in ("threads", "seconds", "steps")},
            "pairs": len(photos) - trial["count"],
            "images": trial["count"],
            "bicubic": methods["bicubic filter"]["psnr"],
            "shipped": methods[args.model]["psnr"],
            "tuned": methods[str(tuned)]["psnr"],
            "gain": gain["psnr"],
            "margin": gain["margin"],
        }
    print(json.dumps(found, indent=1))


if __name__ == "__main__":
    main()
