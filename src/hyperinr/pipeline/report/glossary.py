"""The report's terms. Each is explained once, with the first section that uses it."""

import re

# A term, a pattern of its other spellings, and its meaning.
TERMS = [
    (
        "INR",
        "implicit neural|field",
        "implicit neural representation, or field: a network from (x, y) to colour.",
    ),
    ("hypernetwork", "", "the model that is trained. It reads an image and gives an INR's weights."),
    ("latent", "", "the numbers that the hypernetwork keeps of an image, and makes the weights from."),
    ("PSNR", "dB", "closeness to the true image, in decibels (dB). 3 dB more is half the squared error."),
    ("exact", "", "at 100 dB, where PSNR is capped. ≥ marks a mean in which only some images are."),
    ("SSIM", "", "likeness of local structure to the true image's, up to 1."),
    ("LPIPS", "", "how different two images look to a vision network. Lower is better."),
    ("MSE", "", "mean squared error, of pixels from 0 to 1."),
    (
        "validation",
        "",
        "images that choose checkpoints and settings. Test images only give the final figures.",
    ),
    ("seed", "", "sets a run's random start and order of images. The same settings score apart by seed."),
    ("PCA", "", "principal components of the training images: their best linear code of that many numbers."),
    ("thumbnail", "", "the image shrunk to as many numbers as the latent, and enlarged again."),
    ("float16", "", "each number rounded to two bytes."),
    ("backbone", "", "the design of the INR."),
    ("layout", "", "the kind of hypernetwork. A local one gives weights for each cell of a grid."),
    ("SIREN", "", "a backbone of sines."),
    ("ReLU", "", "a backbone of rectified linear units."),
    ("Fourier", "", "a ReLU backbone that reads sines and cosines of the position."),
    ("FFSiren", "", "a SIREN that reads sines and cosines of the position."),
    ("FINER", "", "a backbone of sines whose frequency grows with their input."),
    ("WIRE", "", "a backbone of Gabor wavelets."),
    ("refinement", "refined", "optimising one image's weights further, against that image."),
    ("fitted pixels", "", "those that an optimiser saw. A score on them says nothing of the space between."),
    ("between pixels", "", "an INR fitted to a half-size copy is scored against the full-size image."),
    ("Adam", "", "the usual gradient optimiser, here a baseline."),
    ("preconditioned", "", "hyperinr's own optimiser, which scales each step by the loss's curvature."),
    ("base weights", "", "those that all images share. The hypernetwork generates a change to them."),
    ("bicubic", "", "the usual way to enlarge an image, with no learning."),
    ("Lanczos", "", "a sharper filter than bicubic, also with no learning."),
    ("biharmonic", "", "filling holes with the smoothest surface through the known pixels."),
    ("luma", "", "an image's brightness, without its colour."),
    ("fine-tuned", "", "trained on from another model, its start."),
    ("champion", "", "the registered version of a model that is in use."),
    (
        "linear probe",
        "ridge",
        "a linear (ridge) classifier. Its accuracy shows how plainly features hold labels.",
    ),
    ("lattice network", "", "that of hyperinr fit: sines on a regular lattice of Fourier features."),
    ("SOAP", "", "Adam in the eigenbasis of each layer's gradients."),
    ("held-out", "held out", "pixels that a fit did not see."),
    ("t-SNE", "", "a map that puts similar points near each other. Long distances on it mean little."),
    ("Sobel", "", "a filter that measures edges."),
]
NOT_TEXT = re.compile(r"<style.*?</style>|<a download.*?</a>|<[^>]*>", re.DOTALL)


class Glossary:
    def __init__(self) -> None:
        self.unused = list(TERMS)

    def new_terms(self, html: str) -> dict[str, str]:
        """Those in `html` that no earlier call gave, with their meanings."""
        text = " ".join(NOT_TEXT.sub(" ", html).split())
        found = {
            term: meaning
            for term, others, meaning in self.unused
            if re.search(rf"\b({term}|{others or term})s?\b", text, re.IGNORECASE)
        }
        self.unused = [entry for entry in self.unused if entry[0] not in found]
        return found
