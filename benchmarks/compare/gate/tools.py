import time

from holdgate import Call


async def tell_the_time(call: Call) -> float:
    """Does no work, and reports when it started."""
    return time.time()
