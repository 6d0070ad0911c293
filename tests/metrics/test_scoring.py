import csv
import math

import pytest
import torch

from hyperinr.io.tables import write_csv
from hyperinr.metrics.scoring import compare


class CountingDistance:
    """The mean absolute error, behind LPIPS's interface."""

    references = 0

    def against(self, reference):
        self.references += len(reference)
        return lambda result: (result - reference).abs().flatten(1).mean(1)


@pytest.mark.parametrize("batch", [1, 2, 3, 7])
def test_means_are_over_images_whatever_the_batch(batch):
    truth = torch.tensor([0.1, 0.01, 0.1, 0.001, 0.1, 0.1, 0.01]).view(7, 1, 1, 1).expand(7, 1, 8, 8)
    methods, distance = {"black": torch.zeros_like, "same": torch.clone}, CountingDistance()
    comparison = compare(((part, part) for part in truth.split(batch)), methods, distance, lpips_images=4)
    black = comparison.scores("black")
    assert (black.images, black.ssim) == (7, None)
    assert black.psnr == pytest.approx((4 * 20 + 2 * 40 + 60) / 7)
    assert black.lpips == pytest.approx(0.211 / 4)
    assert comparison.scores("same").psnr == 100
    assert distance.references == 4  # not once for each method
    rows = list(comparison.per_image("abcdefg"))
    assert rows[3] == ["black", "d", pytest.approx(60), None, pytest.approx(0.001)]
    assert rows[4] == ["black", "e", pytest.approx(20), None, None]
    assert comparison.samples["same"][:, 0, 0, 0].tolist() == truth[:6, 0, 0, 0].tolist()


def test_one_broken_result_spoils_the_mean_instead_of_leaving_it():
    truth = torch.zeros(2, 1, 12, 12)
    broken = truth + torch.tensor([0.1, math.nan]).view(2, 1, 1, 1)
    assert compare([(broken, truth)], {"model": torch.clone}).scores("model").psnr is None


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    guarded = ["=1+1", "+cat", "-dog.png", "@home", " =A1", "\tx", "007", "1e5", "2024-01-02", "TRUE"]
    harmless = ["cat/1.png", "0001.png", '猫, "tabby"\n.png', "a=b", ""]
    write_csv(
        tmp_path / "t.csv", ["name", "gain", "ssim"], [[name, -1.5, None] for name in guarded + harmless]
    )
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))[1:]
    assert rows == [[name, "-1.5", ""] for name in ["'" + name for name in guarded] + harmless]
