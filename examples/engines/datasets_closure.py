"""A mapped function that closes over a large vocabulary, which dill pickles for the fingerprint and each worker."""

import functools
import sys

from datasets import Dataset


@functools.cache
def load_vocabulary():
    return {f"word{number}": (number, number % 7) for number in range(120_000)}


def encode(row, vocabulary):
    return {"score": sum(vocabulary[word][1] for word in row["text"].split() * 150)}


def main():
    rows = Dataset.from_dict({"text": [" ".join(f"word{n * k}" for k in range(20)) for n in range(6000)]})
    if "fixed" in sys.argv:
        rows = rows.map(lambda row: encode(row, load_vocabulary()), num_proc=2)
    else:
        vocabulary = load_vocabulary()
        rows = rows.map(lambda row: encode(row, vocabulary), num_proc=2)  # culprit
    print(sum(rows["score"]))


if __name__ == "__main__":
    main()
