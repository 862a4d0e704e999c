"""Seeds that depend on what a task is, never on when or where it runs."""

from hashlib import blake2b


def seed_for(seed: int, *key: str | int) -> int:
    """A seed below 2**31 for the task that `key` names."""
    digest = blake2b(repr((seed, *key)).encode(), digest_size=4).digest()
    return int.from_bytes(digest) >> 1
