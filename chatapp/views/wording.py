"""Phrases that several front ends use. It imports nothing, so that the quickest commands can use it too."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def left_out(turns: int) -> str:
    return f"{counted(turns, 'earlier turn')} left out to fit the context"
