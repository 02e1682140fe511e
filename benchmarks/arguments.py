"""The command line of a benchmark, which is run from the repository's root as `python -m benchmarks.NAME`."""

import argparse


def parser_for(description):
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def model_parser_for(description):
    parser = parser_for(description)
    parser.add_argument("-m", "--model", help="as for chatapp; the default is the last one chosen")
    parser.add_argument("--threads", type=int)
    return parser
