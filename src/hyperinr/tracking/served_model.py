"""The script that MLflow copies into each registered model and runs to load it."""

import os
import sys
from pathlib import Path
from typing import Any

import pandas
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


class ServedModel(PythonModel):
    def load_context(self, context: Any) -> None:
        sys.path.append(context.artifacts["code"])  # last, so it counts only where hyperinr is not installed
        from hyperinr.models.devices import pick_device
        from hyperinr.models.folder import load_model

        device = pick_device(os.environ.get("HYPERINR_DEVICE", "auto"))
        self.model = load_model(Path(context.artifacts["model"]), device)

    def predict(self, context: Any, model_input: pandas.DataFrame, params: Any = None) -> pandas.DataFrame:
        from hyperinr.errors import HyperinrError
        from hyperinr.tracking.serving import answer

        try:
            return pandas.DataFrame({"image": answer(self.model, model_input.to_dict("records"))})
        except HyperinrError as error:  # only this kind of exception gives the client its cause
            raise MlflowException.invalid_parameter_value(str(error)) from error


set_model(ServedModel())
