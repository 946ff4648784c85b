import multiprocessing
import os
import subprocess
import sys
import threading

from shop.library import accept

if __name__ == "__main__":
    thread = threading.Thread(target=accept, args=[1])
    thread.start()
    thread.join()
    subprocess.run([sys.executable, "-c", "from shop.library import *; accept('')"], check=True)
    if os.fork() == 0:
        os.closerange(3, 100)
        accept(b"")
        os._exit(0)
    os.wait()
    process = multiprocessing.get_context("spawn").Process(target=accept, args=[1.5])
    process.start()
    process.join()
