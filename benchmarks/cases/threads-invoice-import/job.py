import hashlib
import queue
import sys
import threading


def book(invoice):
    number, amount = invoice.split(";")
    cents = round(float(amount) * 100)
    return cents, hashlib.pbkdf2_hmac("sha256", number.encode(), b"ledger", 40_000)


def clerk(inbox, booked, rejected, acknowledge_rejects):
    while True:
        invoice = inbox.get()
        try:
            booked.append(book(invoice))
        except ValueError:
            rejected.append(invoice)
            if not acknowledge_rejects:
                continue
        inbox.task_done()


def main(variant):
    inbox, booked, rejected = queue.Queue(), [], []
    for _ in range(2):
        threading.Thread(target=clerk, args=(inbox, booked, rejected, variant == "fixed"), daemon=True).start()
    for number in range(80):
        inbox.put(f"INV-{number};{'12,50' if number == 31 else number * 3.25}")
    inbox.join()
    print(len(booked), "booked,", len(rejected), "rejected, cents:", sum(cents for cents, _ in booked))


if __name__ == "__main__":
    main(sys.argv[1])
