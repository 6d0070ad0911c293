"""The files of a model folder. Reading its record needs no torch, so their names stand apart."""

MODEL_FILE = "model.safetensors"
RECORD_FILE = "training.json"
