"""Replays agent transcripts, and checks every prompt: it fits, is a valid request, and holds the user's request.

python -m benchmarks.agent_runs gpt-4o-airline.json [--window 4096]
"""

import argparse

import ctxlab
from ctxlab.messages import content_text
from tests.fakes.chats import assert_tools_paired

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("transcripts")
    parser.add_argument("--window", type=int, default=4096)
    arguments = parser.parse_args()
    policy, runs = ctxlab.Policy(window=arguments.window), ctxlab.read(arguments.transcripts)
    sizes, compacted = [], 0
    for run in runs:
        chat, request = ctxlab.Chat(policy, tools=run.tools), ""
        for message in run.messages:
            if message["role"] == "assistant":  # the model was called here
                context = chat.context()
                sizes.append(len(chat.tokenizer.encode_prompt(context.messages, run.tools)))
                assert sizes[-1] == context.tokens <= policy.budget
                assert_tools_paired([*context.messages, {"role": "assistant"}])
                assert any(content_text(sent).endswith(request) for sent in context.messages)
            request = content_text(message) if message["role"] == "user" else request
            chat.add(message)
        compacted += bool(chat.compactions)
    print(f"{len(runs)} runs ({compacted} compacted), {len(sizes):,} valid prompts, the largest {max(sizes):,} tokens")
