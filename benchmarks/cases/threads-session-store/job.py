import socket
import socketserver
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

USERS = 20
SESSIONS = 12


class Store(socketserver.StreamRequestHandler):
    def handle(self):
        for header in self.rfile:
            self.wfile.write(b"%d\n" % zlib.crc32(self.rfile.read(int(header))))


def upload(address, no_delay, user):
    checksum = 0
    with socket.create_connection(address) as link, link.makefile("rb") as replies:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, no_delay)
        for session in range(SESSIONS):
            body = f"user={user};session={session};".encode() * 20
            link.sendall(b"%d\n" % len(body))
            link.sendall(body)
            checksum ^= int(replies.readline())
    return checksum


def main(variant):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Store) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        upload_user = partial(upload, server.server_address, variant == "fixed")
        with ThreadPoolExecutor(2) as pool:
            total = sum(pool.map(upload_user, range(USERS)))
        server.shutdown()
    print("stored, checksum", total)


if __name__ == "__main__":
    main(sys.argv[1])
