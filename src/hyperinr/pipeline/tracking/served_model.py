"""The script that MLflow copies into each registered model and runs to load it."""

import importlib
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, scoring_server


class ServedModel(PythonModel):
    def load_context(self, context: Any) -> None:
        sys.path.append(context.artifacts["code"])  # last, so it counts only where hyperinr is not installed
        from hyperinr.models.devices import keep_freed_memory, pick_device
        from hyperinr.models.folder import load_model

        for plugin in context.model_config["plugins"]:  # their source is beside hyperinr's
            importlib.import_module(plugin)
        device = pick_device(os.environ.get("HYPERINR_DEVICE", "auto"))
        self.model = load_model(Path(context.artifacts["model"]), device)
        keep_freed_memory()
        # Requests take turns. Torch already uses every core, and each thread would grow a heap of its own.
        self.worker = ThreadPoolExecutor(1)
        if f"{scoring_server.__name__}.app" in sys.modules:  # this process is a server for this model alone
            scoring_server.invocations = checking_the_body(scoring_server.invocations)

    def predict(self, context: Any, model_input: pandas.DataFrame, params: Any = None) -> pandas.DataFrame:
        """The input may also be a list or a dictionary. MLflow would act on a hint that said so."""
        from hyperinr.tracking.serving import answer, rows_of

        with cause_for_the_client():
            reply = self.worker.submit(answer, self.model, rows_of(model_input))
            return pandas.DataFrame({"image": reply.result()})


def checking_the_body(invocations: Callable[..., Any]) -> Any:
    """MLflow drops `params` and whatever else stands beside the rows, and has no hook that sees them."""
    from hyperinr.tracking.serving import check_body

    def checked(body: bytes, *rest: Any, **options: Any) -> Any:
        with cause_for_the_client():
            check_body(body)
        return invocations(body, *rest, **options)

    return checked


@contextmanager
def cause_for_the_client() -> Iterator[None]:
    from hyperinr.errors import HyperinrError

    try:
        yield
    except HyperinrError as error:  # only this kind of exception gives the client its cause
        raise MlflowException.invalid_parameter_value(str(error)) from error


set_model(ServedModel())
