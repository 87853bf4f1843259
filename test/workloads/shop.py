"""shop.py SECONDS: one thread computes through native code and back, and another waits for it.

With 0 it says that it is ready, and waits for input instead.
"""
import sys
import threading
import time


class Cart:
    def total(self):
        result = 0
        for price in range(20000):
            result += price * price
        return result


def größe(_):
    return Cart().total()


def checkout(seconds):
    while time.thread_time() < seconds:
        sorted([1, 2], key=größe)


def await_order():
    print("ready", flush=True)
    sys.stdin.read(1)


def await_checkout(thread):
    thread.join()


seconds = float(sys.argv[1])
worker = threading.Thread(target=checkout, args=[seconds]) if seconds else threading.Thread(target=await_order)
worker.start()
await_checkout(worker)
