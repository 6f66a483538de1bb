"""What ROCm's wheels install beside their payloads, under names such as `rocm_sdk_core`."""


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(name)
    # From the metadata, so that it follows `rocwheel promote` and needs no other wheel.
    from importlib.metadata import version

    return version(__name__)
