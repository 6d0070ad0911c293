"""The codec: the `local` hypernetwork of the task `compression`."""
