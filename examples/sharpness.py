"""A study of one's own. In params.yaml: `plugins: [sharpness]` and `studies: {sharpness: {images: 32}}`."""

from pydantic import Field

import hyperinr


@hyperinr.register("sharpness")
class Sharpness(hyperinr.Study):
    """How much of the images' fine detail is left in their renders."""

    title = "Sharpness"
    headlines = {"detail": "the renders' gradients as a share of the true images'; 1 is as sharp"}

    images: int = Field(32, ge=1)
    """Test images to measure."""

    def run(self, context):
        truth = context.data.batch("test", slice(self.images)).to(context.device)
        return {
            name: {"detail": gradients(model(truth).render().clamp(0, 1)) / gradients(truth)}
            for name, model in context.models.items()
        }

    def report(self, results, page):
        page.text("The mean difference between neighbouring pixels, as a share of the true images'.")
        rows = [[name, row["detail"]] for name, row in results.rows.items()]
        page.table("sharpness", {"Model": "", "Detail kept": ".1%"}, rows)


def gradients(images):
    return float(images.diff(dim=-1).abs().mean() + images.diff(dim=-2).abs().mean())
