"""Loading from the Hugging Face hub, without asking the network about what is already on disk."""

import logging
from typing import Any

from ctxlab.errors import ModelError

# bitsandbytes asks the hub for an optional kernel, does without it, and then advises trusting remote code.
logging.getLogger("bitsandbytes.backends.cpu.ops").addFilter(lambda log: "kernels-community" not in log.getMessage())


def from_pretrained(loader: Any, name: str | None, **options: Any) -> Any:
    """`loader.from_pretrained`, from a folder or the download cache if the files are there. It runs no remote code."""
    from transformers.utils.logging import set_tqdm_hook

    # The "Loading weights" bar is a widget, which shows as an error in a saved notebook. Downloads keep their bars.
    earlier = set_tqdm_hook(lambda bar, args, settings: bar(*args, **settings | {"disable": True}))
    try:
        return loader.from_pretrained(name, local_files_only=True, trust_remote_code=False, **options)
    except OSError:
        return loader.from_pretrained(name, trust_remote_code=False, **options)
    finally:
        set_tqdm_hook(earlier)


def load_config(name: str) -> Any:
    """The language part of a model's configuration, without its weights."""
    from transformers import AutoConfig

    try:
        return from_pretrained(AutoConfig, name).get_text_config(decoder=True)
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot load the model {name!r}: {str(error).splitlines()[0]}") from error
