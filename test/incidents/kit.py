"""What the Python programs of the cases share: a small server, clients, and the record of requests.

An address is HOST:PORT, [HOST]:PORT or the path of a Unix socket.
"""
import http.client
import os
import socket
import struct
import threading
import time


def resolve(address):
    host, _, port = address.rpartition(":")
    if not host:
        return socket.AF_UNIX, address
    return socket.AF_INET6 if "[" in host else socket.AF_INET, (host.strip("[]"), int(port))


def listen(address, kind=socket.SOCK_STREAM, backlog=128):
    family, name = resolve(address)
    listener = socket.socket(family, kind)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(name)
    if kind == socket.SOCK_STREAM:
        listener.listen(backlog)
    return listener


def connect(address, kind=socket.SOCK_STREAM, timeout=None):
    family, name = resolve(address)
    peer = socket.socket(family, kind)
    peer.settimeout(timeout)
    peer.connect(name)
    return peer


def answer(peer, handle):
    """Answers the HTTP requests of one connection. An OSError in `handle` becomes status 500."""
    try:
        with peer, peer.makefile("rb") as lines:
            for line in lines:
                if line != b"\r\n":
                    continue
                try:
                    status, body = 200, handle()
                except OSError as error:
                    status, body = 500, str(error).encode()
                body = body if isinstance(body, bytes) else b"ok"
                peer.sendall(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))
    except ConnectionError:
        pass


def serve(address, handle):
    """An HTTP server with a thread for each connection."""
    listener = listen(address)
    while True:
        threading.Thread(target=answer, args=(listener.accept()[0], handle)).start()


def http_client(address, path="/", timeout=None, reconnect=False, headers=None):
    """Returns a function that makes one request, and raises OSError unless it succeeds."""
    client = http.client.HTTPConnection("localhost")

    def get():
        try:
            client.sock = client.sock or connect(address, timeout=timeout)
            client.request("GET", path, headers=headers or {})
            reply = client.getresponse()
            body = reply.read()
        except (OSError, http.client.HTTPException) as error:
            client.close()
            raise OSError(error) from error
        if reconnect:
            client.close()
        if reply.status != 200:
            raise OSError(f"status {reply.status}")
        return body
    return get


def redis_client(*words, address="127.0.0.1:6379"):
    """Returns a function that sends this command, whose reply must be one line."""
    peer = connect(address)
    lines = peer.makefile("rb")
    command = f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)

    def call():
        peer.sendall(command.encode())
        if (reply := lines.readline())[:1] in (b"", b"-"):
            raise OSError(reply)
    return call


def postgres_client(query, address="127.0.0.1:5432"):
    """Returns a function that runs this query."""
    peer = connect(address)
    replies = peer.makefile("rb")

    def exchange(kind, body):
        peer.sendall(kind + struct.pack("!I", len(body) + 4) + body)
        error = None
        while len(head := replies.read(5)) == 5:
            message = replies.read(struct.unpack("!I", head[1:])[0] - 4)
            if head[:1] == b"E":
                error = message
            elif head[:1] == b"Z" and not error:
                return
            elif head[:1] == b"Z":
                break
        raise OSError(error)
    exchange(b"", b"\0\3\0\0user\0postgres\0\0")
    return lambda: exchange(b"Q", query.encode() + b"\0")


def repeat(requests, pause=0.02):
    """Calls each function for ever in a thread of its own, and records the calls for truth.bash."""
    record = os.open("requests", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def loop(request):
        user = threading.get_native_id()
        while True:
            start = time.time()
            os.write(record, f"{user} {start}\n".encode())
            try:
                request()
                outcome = "served"
            except OSError:
                outcome = "failed"
            os.write(record, f"{user} {start} {time.time()} {outcome}\n".encode())
            time.sleep(pause)
    threads = [threading.Thread(target=loop, args=(request,)) for request in requests]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def browse(count, address, pause=0.02, **options):
    """That many users of a web server. The options are those of http_client."""
    repeat([http_client(address, **options) for _ in range(count)], pause)
