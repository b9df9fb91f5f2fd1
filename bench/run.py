"""Runs the benchmarks. Takes --data FOLDER of .npz files, and google-benchmark's own flags."""

import argparse
import pathlib
import sys

import google_benchmark as benchmark

import bounds
import clustering
import coresets
import kernel_sums
import memory
import networks
import rbfcs
import sampler
import sampling
import scale
import scores

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=pathlib.Path)
    arguments, flags = parser.parse_known_args()
    rbfcs.show_config()
    sys.stdout.flush()
    scores.register_all(arguments.data)
    sampling.register_all()
    kernel_sums.register_all()
    coresets.register_all(arguments.data)
    bounds.register_all(arguments.data)
    clustering.register_all(arguments.data)
    networks.register_all(arguments.data)
    scale.register_all()
    sampler.register_all()
    memory.register_all()
    benchmark.main([sys.argv[0], *flags])
