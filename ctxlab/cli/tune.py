"""ctxlab tune DATA --goal quality|cost --window N --out policy.toml"""

import argparse

from ctxlab.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="?", default="dev", metavar="DATA", help="your transcripts, 'locomo' or 'dev' (the default)")
    add(
        "--goal", choices=("quality", "cost"), default="quality", help="the best recall, or the smallest bill (quality)"
    )
    add("--margin", type=float, default=0.04, metavar="SHARE", help="the recall that --goal cost may lose (0.04)")
    add("--prices", metavar="IN,READ,WRITE", help="of a million input tokens, cache reads and cache writes")
    add("--window", type=options.positive, metavar="N", help="the window, the reply included (the policy's: 4096)")
    add("--reply", type=int, metavar="N", help="tokens kept for the reply (256, and at most a quarter of the window)")
    add("--trials", type=options.positive, metavar="N", help="policies to try (40, or 16 for cost)")
    add("--max-tokens", type=options.positive, metavar="N", help="a limit on the mean prompt tokens per turn")
    add("--max-prefill", type=options.positive, metavar="N", help="a limit on the mean tokens to prefill per turn")
    add("--conversations", type=options.positive, default=40, metavar="N", help="use at most this many (40)")
    options.add_search(parser)
    options.add_output(parser, (".toml", *options.OUTPUTS))


def run(args: argparse.Namespace) -> None:
    from ctxlab.lab.tune import tune

    options.protect(args, args.data)
    options.resolve(args)
    names = ("goal", "margin", "prices", "window", "reply", "trials", "max_tokens", "max_prefill", "conversations")
    result = tune(args.data, **{name: getattr(args, name) for name in (*options.SEARCH, *names)})
    policies = [path for path in args.out if path.suffix.lower() == ".toml"]
    args.out = [path for path in args.out if path not in policies]
    for path in policies:
        result.policy.save(path)
        result.meta["policy_file"] = path.name
    options.deliver(result, args)
    print("\n".join(f"Wrote {path}" for path in policies) or repr(result.policy))
