"""An exported upscaler in Chromium, with ONNX Runtime for the web and no Python."""

import subprocess
import tarfile

import numpy as np
import pytest
import torch
from PIL import Image
from playwright.sync_api import sync_playwright
from skimage import data

import hyperinr
from hyperinr.cli.main import main
from hyperinr.io.images.resizing import resize
from tests.system.processes import program

pytestmark = pytest.mark.system

RUNTIME = "onnxruntime-web@1.31.1"
FILES = "ort.wasm.min.mjs", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm"
UPSCALE = """async () => {
  const ort = await import("./ort.wasm.min.mjs");
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create("x3.onnx");

  const photo = await createImageBitmap(await (await fetch("photo.png")).blob());
  const { width, height } = photo, canvas = new OffscreenCanvas(width, height).getContext("2d");
  canvas.drawImage(photo, 0, 0);
  const rgba = canvas.getImageData(0, 0, width, height).data, pixels = width * height;
  const value = (_, i) => rgba[4 * (i % pixels) + Math.floor(i / pixels)] / 255;
  const planes = Float32Array.from({ length: 3 * pixels }, value);

  const { result } = await session.run({ image: new ort.Tensor("float32", planes, [1, 3, height, width]) });
  return [result.dims, Array.from(result.data, value => Math.round(255 * value))];
}"""


def test_a_browser_enlarges_a_photo_as_the_product_does(tmp_path):
    packed = subprocess.check_output([program("npm"), "pack", "--silent", RUNTIME], cwd=tmp_path, text=True)
    with tarfile.open(tmp_path / packed.strip()) as package:
        for name in FILES:
            (tmp_path / name).write_bytes(package.extractfile(f"package/dist/{name}").read())
    (tmp_path / "index.html").write_text("<!doctype html>")
    Image.fromarray(photo := data.astronaut()[60:135, 180:283]).save(tmp_path / "photo.png")
    assert main(["export", "photos-sr", "-o", str(tmp_path / "x3.onnx"), "--scale", "3"]) == 0

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-gpu", "--disable-quic"]
        )
        page = browser.new_page(offline=True)
        page.route("**/*", lambda route: route.fulfill(path=tmp_path / route.request.url.rpartition("/")[2]))
        page.goto("http://localhost/index.html")  # every request is answered from the folder
        shape, values = page.evaluate(UPSCALE)

    expected = hyperinr.load("photos-sr")(photo).picture((225, 309)).pixels.transpose(2, 0, 1).astype(int)
    bicubic = resize(torch.tensor(photo).permute(2, 0, 1)[None].float(), (225, 309)).clamp(0, 255)[0].numpy()
    assert shape == [1, 3, 225, 309]
    assert np.abs(np.reshape(values, expected.shape) - expected).max() <= 1
    assert np.abs(bicubic - expected).max() > 20
