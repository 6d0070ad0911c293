"""The script that MLflow copies into each registered model and runs to load it."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


class ServedModel(PythonModel):
    def load_context(self, context: Any) -> None:
        sys.path.append(context.artifacts["code"])  # last, so it counts only where hyperinr is not installed
        from hyperinr.models.devices import keep_freed_memory, pick_device
        from hyperinr.models.folder import load_model

        device = pick_device(os.environ.get("HYPERINR_DEVICE", "auto"))
        self.model = load_model(Path(context.artifacts["model"]), device)
        keep_freed_memory()
        # Requests take turns. Torch already uses every core, and each thread would grow a heap of its own.
        self.worker = ThreadPoolExecutor(1)

    def predict(self, context: Any, model_input: pandas.DataFrame, params: Any = None) -> pandas.DataFrame:
        from hyperinr.errors import HyperinrError
        from hyperinr.tracking.serving import answer

        try:
            reply = self.worker.submit(answer, self.model, model_input.to_dict("records"))
            return pandas.DataFrame({"image": reply.result()})
        except HyperinrError as error:  # only this kind of exception gives the client its cause
            raise MlflowException.invalid_parameter_value(str(error)) from error


set_model(ServedModel())
