"""Texts that tokenizers split in different ways, for cutting at any character.

The prose is Python's reference manual and the code is its standard library. The rest was written for this file.
"""

import inspect
import random
import re
from functools import cache
from importlib import import_module
from pydoc_data.topics import topics

_MODULES = ("argparse", "calendar", "configparser", "difflib", "ftplib", "queue", "shutil", "tarfile")
_SITES = {
    "https://en.wikipedia.org/wiki/": "Byte_pair_encoding New_York_City World_War_II Machine_learning Caf%C3%A9",
    "https://docs.python.org/3/library/": "functions.html#print os.path.html itertools.html re.html#re.compile",
    "https://github.com/": "python/cpython/issues?q=is%3Aopen torvalds/linux/blob/master/README numpy/numpy/pulls",
    "https://www.example.com/": "search?q=hello+world&page=2 products/shoes?color=red&size=42 blog/2021/03/14/pi-day/",
    "http://localhost:8080/": "api/v1/users/1234 index.html static/css/main.min.css login?next=/account/settings",
    "https://developer.mozilla.org/en-US/docs/": "Web/JavaScript Web/HTTP/Headers/Content-Type Web/CSS/display",
}
_CHINESE = """\
今天早上天气很好，我和朋友一起去公园散步。公园里有很多人，有的在跑步，有的在打太极拳，还有一些孩子在草地上放风筝。
中国是一个历史悠久的国家，首都是北京。长江是中国最长的河流，全长约6300公里，从西向东流入大海。
学习一门新的语言需要时间和耐心。每天坚持阅读和练习，你的水平就会不断提高。遇到问题的时候，不要害怕向老师请教。

随着科学技术的发展，计算机已经成为人们生活中不可缺少的一部分。我们可以通过互联网学习知识、购买商品，也可以和家人联系。
如果你想安装这个软件，请先下载最新的版本，然后按照下面的步骤进行操作：第一，打开文件；第二，选择语言；第三，点击“确定”。
春节是中国最重要的传统节日。除夕晚上，全家人坐在一起吃年夜饭，孩子们会收到红包，大家互相祝福：“新年快乐！”

这家公司成立于2008年，主要生产电子产品。去年，公司的收入增长了百分之二十，员工人数也超过了一千人。
保护环境是每个人的责任。我们应该节约用水，减少使用塑料袋，尽量乘坐公共交通工具，让我们的城市变得更加美丽。
他问我：“你为什么喜欢 Python？”我想了想，回答说：“因为它简单易学，而且有很多有用的工具。”
"""
_CHAT_LINES = """\
Happy birthday! 🎉🎂🎈|Good morning ☀️☕|I love you ❤️❤️❤️|That is so funny 😂😂😂|Great job 👍🏽👏|Thank you 🙏
Off to Japan ✈️ 🇯🇵|Our family 👨‍👩‍👧‍👦|We have lift-off 🚀👩‍🚀|Pizza tonight? 🍕🍕|So sad 😢💔|✅ Done|⚠️ Careful
🔥🔥🔥 New record|Good night 🌙😴|Hmm 🤔|Merry Christmas 🎄🎅🎁|Well played 🇳🇿🏆|Step 1️⃣ then 2️⃣|See you soon 😊👋"""


def _prose():
    paragraphs = (paragraph for topic in topics.values() for paragraph in topic.split("\n\n"))
    sentences = (" ".join(text.split()) for text in paragraphs if re.match(r"[A-Z][a-z]* [a-z]", text))
    return "\n\n".join(dict.fromkeys(sentences))


def _code():
    source = "".join(inspect.getsource(import_module(name)) for name in _MODULES)
    return re.sub(r'(?s) *r?""".*?"""\n| *#[^\n]*\n', "", source)


def _aligned_numbers():
    """Tables of multiples and powers, whose next figure a model has some chance of knowing."""
    tables = []
    for step, width in [(1, 6), (2, 8), (5, 10), (10, 12), (25, 14), (100, 16)]:
        rows = (f"{n:>4}{n * step:>{width}}{n * n:>{width}}{n * step / 4:>{width}.2f}\n" for n in range(1, 31))
        tables.append("".join(rows))
    return "\n".join(tables)


def _shuffled_lines(lines):
    lines = list(lines)
    random.Random(0).shuffle(lines)
    return "\n".join(lines) + "\n"


@cache
def kinds_of_text():
    """One long text of each kind, by the kind's name."""
    code = _code()
    return {
        "prose": _prose(),
        "code with spaces": code,
        "code with tabs": re.sub(r"(?m)^(?:    )+", lambda indent: "\t" * (len(indent[0]) // 4), code),
        "aligned numbers": _aligned_numbers(),
        "URLs": _shuffled_lines(site + path for site, paths in _SITES.items() for path in paths.split()),
        "Chinese": _CHINESE,
        "emoji": _shuffled_lines(re.split(r"[|\n]", _CHAT_LINES)),
    }


def random_cuts(text, count, seed, context):
    """Pairs of the `context` characters before a random character, and as many from that character on."""
    places = range(context, len(text) - 1)
    for at in random.Random(seed).sample(places, min(count, len(places))):
        yield text[at - context : at], text[at : at + context]
