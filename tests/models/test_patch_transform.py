import torch
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.models.patch_transform import PatchTransform


def fitted(images, patch, latent):
    transform = PatchTransform(images.shape[1], patch, latent)
    transform.fit(lambda: [images])
    return transform


@given(st.sampled_from([4, 6, 8]), st.integers(1, 3), st.integers(1, 3), st.sampled_from([1, 3]))
def test_keeping_every_component_loses_nothing(patch, rows, columns, channels):
    torch.manual_seed(0)
    images = torch.randn(2, channels, rows * patch, columns * patch)
    transform = fitted(images, patch, channels * patch**2)

    torch.testing.assert_close(transform.synthesise(transform.analyse(images)), images, atol=5e-3, rtol=0)


def test_on_one_patch_it_is_the_pca_of_the_images_and_their_mirror_images():
    torch.manual_seed(0)
    images = torch.randn(200, 1, 8, 8).cumsum(2).cumsum(3)
    mirrored = torch.cat([images, images.flip(2), images.flip(3), images.flip(2, 3)]).flatten(1)
    components = torch.linalg.svd(mirrored, full_matrices=False).Vh[:9]
    transform = fitted(images, 8, 9)

    kept = transform.synthesise(transform.analyse(images)).flatten(1)

    torch.testing.assert_close(kept, images.flatten(1) @ components.T @ components, atol=0.02, rtol=0)


def test_components_fade_out_instead_of_ending_at_the_border():
    torch.manual_seed(0)
    transform = fitted(torch.randn(50, 1, 1, 1).expand(-1, -1, 16, 16), 16, 1)

    profile = transform.synthesise(torch.tensor([0.0, 1.0, 0.0]).view(1, 1, 1, 3))[0, 0, 8].abs()

    assert profile[:12].max() == 0
    assert profile.diff().abs().max() < 0.35 * profile.max()
