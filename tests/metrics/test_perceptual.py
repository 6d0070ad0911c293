import dataclasses
import os
from functools import partial
from pathlib import Path
from unittest import mock
from urllib.error import URLError

import huggingface_hub
import pytest
import torch
from safetensors.torch import save_file

from hyperinr.errors import HyperinrError
from hyperinr.io.images.reading import read_picture
from hyperinr.metrics import lpips as perceptual
from hyperinr.metrics.lpips import TRUNKS, VGG_FILE, Lpips, load_lpips
from hyperinr.settings.lpips import LpipsSettings


def untrained(backbone):
    """The authors' implementation, and its convolutions as torchvision names them."""
    import lpips

    with (
        torch.random.fork_rng(),
        pytest.warns(UserWarning, match="deprecated"),
        mock.patch.object(torch, "load", partial(torch.load, weights_only=False)),
    ):  # its calibration is an old pickle
        torch.manual_seed(0)
        original = lpips.LPIPS(net=backbone, pnet_rand=True, verbose=False).requires_grad_(False)
    tensors = original.net.state_dict().items()
    return original, {f"features.{name.partition('.')[2]}": value for name, value in tensors}


@pytest.fixture(scope="module")
def weights():
    return untrained("alex")[1]


@pytest.fixture
def pair():
    return torch.rand(2, 2, 3, 40, 31, generator=torch.Generator().manual_seed(0)).unbind()


@pytest.mark.parametrize(("backbone", "expected"), [("vgg", [0.5686, 0.4217]), ("alex", [0.7219, 0.1376])])
def test_the_authors_example_gives_the_known_values(shared_data, backbone, expected):
    cached = {
        "vgg": huggingface_hub.try_to_load_from_cache(*VGG_FILE),
        "alex": next(Path(torch.hub.get_dir()).glob("checkpoints/alexnet-owt-*.pth"), None),
    }
    file = os.environ.get(f"HYPERINR_TEST_{backbone.upper()}_WEIGHTS") or cached[backbone]
    if not isinstance(file, str | Path):
        pytest.skip(f"the {backbone} weights have not been downloaded")
    images = [
        read_picture(shared_data / "lpips" / f"ex_{name}.png").colour(3) for name in ("p0", "p1", "ref")
    ]
    lpips = load_lpips(LpipsSettings(backbone=backbone, weights=str(file)))
    distances = lpips(torch.stack(images[:2]), torch.stack([images[2]] * 2))
    assert distances.tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("backbone", TRUNKS)
def test_it_equals_the_authors_code(backbone, pair):
    original, weights = untrained(backbone)
    torch.testing.assert_close(Lpips(backbone, weights)(*pair), original(*pair, normalize=True).flatten())


def test_grey_counts_as_three_equal_channels(weights, pair):
    lpips, grey = Lpips("alex", weights), [images[:, :1] for images in pair]
    torch.testing.assert_close(lpips(*grey), lpips(*(images.expand(-1, 3, -1, -1) for images in grey)))


def test_small_images_are_not_measured(weights, pair):
    assert Lpips("alex", weights)(*(images[..., :30] for images in pair)).isnan().tolist() == [True, True]


@pytest.mark.parametrize(("name", "save"), [("a.safetensors", save_file), ("a.pth", torch.save)])
def test_a_file_gives_figures_only_if_it_holds_the_trained_weights(
    tmp_path, monkeypatch, weights, pair, name, save
):
    save(weights, tmp_path / name)
    for backbone in ("alex", "vgg"):
        with pytest.raises(HyperinrError, match="does not hold torchvision's ImageNet weights"):
            load_lpips(LpipsSettings(backbone=backbone, weights=str(tmp_path / name)))
    checksum = sum(value.abs().sum().item() for value in weights.values())
    monkeypatch.setitem(TRUNKS, "alex", dataclasses.replace(TRUNKS["alex"], checksum=checksum))
    loaded = load_lpips(LpipsSettings(backbone="alex", weights=str(tmp_path / name)))
    assert torch.equal(loaded(*pair), Lpips("alex", weights)(*pair))


@pytest.mark.parametrize("name", ["missing.pth", "page.pth", "page.safetensors"])
def test_an_unreadable_file_is_named(tmp_path, name):
    if name.startswith("page"):
        (tmp_path / name).write_text("<html>Sign in</html>")
    with pytest.raises(HyperinrError, match=f"{name}.* could not be read"):
        load_lpips(LpipsSettings(weights=str(tmp_path / name)))


@pytest.mark.parametrize("backbone", ["vgg", "alex"])
def test_offline_it_asks_once_and_says_why(tmp_path, monkeypatch, backbone):
    requests = []

    def offline(*arguments, **options):
        requests.append(arguments)
        raise URLError("no route")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *file: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", offline)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(HyperinrError, match=r"could not be downloaded .*no route.*lpips\.weights"):
        perceptual.load_lpips(LpipsSettings(backbone=backbone))
    assert len(requests) == 1


@pytest.fixture
def image_folder(tmp_path, monkeypatch, weights):
    """The container image's folder, in which the untrained AlexNet passes for the trained one."""
    checksum = sum(value.abs().sum().item() for value in weights.values())
    monkeypatch.setitem(TRUNKS, "alex", dataclasses.replace(TRUNKS["alex"], checksum=checksum))
    for download in ("_download_vgg", "_download_alexnet"):
        monkeypatch.setattr(perceptual, download, lambda: pytest.fail("a pod must not download"))
    monkeypatch.setenv(perceptual.FOLDER_VARIABLE, str(tmp_path))
    save_file(weights, tmp_path / "alex.safetensors")
    return tmp_path


@pytest.mark.parametrize("named", [None, "~/on-my-laptop/alexnet.pth"])
def test_the_images_copy_replaces_a_download_or_a_file_left_behind(image_folder, weights, pair, named):
    loaded = load_lpips(LpipsSettings(backbone="alex", weights=named))
    assert torch.equal(loaded(*pair), Lpips("alex", weights)(*pair))


def test_a_named_file_that_is_there_beats_the_images_copy(image_folder):
    (image_folder / "own.pth").write_text("damaged")
    with pytest.raises(HyperinrError, match=r"own\.pth.* could not be read"):
        load_lpips(LpipsSettings(backbone="alex", weights=str(image_folder / "own.pth")))


def test_a_backbone_that_the_image_lacks_is_named(image_folder):
    with pytest.raises(HyperinrError, match=r"holds no vgg\.safetensors"):
        load_lpips(LpipsSettings(backbone="vgg"))
