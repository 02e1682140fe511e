"""The sitting that every contestant goes through."""

from dataclasses import dataclass
from pydoc_data.topics import topics

CODE = '''def summarize_orders(orders, tax_rate, discount_code=None):
    """Add up a list of orders and return a short report."""
    total = 0.0
    items = {}
    for order in orders:
        if order.get("cancelled"):
            continue
        price = order["unit_price"] * order["quantity"]
        if discount_code in order.get("codes", []):
            price *= 0.9
        items[order["name"]] = items.get(order["name"], 0) + order["quantity"]
        total += price
    best_seller = max(items, key=items.get) if items else None
    return {
        "subtotal": round(total, 2),
        "tax": round(total * tax_rate, 2),
        "best_seller": best_seller,
        "distinct_items": len(items),
    }
'''


@dataclass(frozen=True)
class Step:
    name: str
    typed: str = ""  # with nothing typed, the last reply is regenerated
    pasted: str = ""
    reply_tokens: int = 100
    restarts: bool = False

    @property
    def message(self):
        return self.pasted + self.typed


def prose(tokenizer, count, topic="execmodel"):
    """Part of the Python language reference, which every Python installation has."""
    return tokenizer.decode(tokenizer.encode(" ".join(topics[topic].split()))[:count])


def sitting(tokenizer):
    """The questions call for long answers, so that holding a reply to its length does not force it to repeat itself."""
    return [
        Step("question", "Explain in detail how rainbows form."),
        Step("question", "Tell me the history of the bicycle."),
        Step("question", "How do I bake bread, step by step?"),
        Step(
            "document", "Explain the main ideas of this text to a beginner, in depth.", prose(tokenizer, 1000) + "\n\n"
        ),
        Step("rewrite", "Rename the function to order_report, and give the code back.", f"```python\n{CODE}```\n", 200),
        Step("regenerate", reply_tokens=200),
        Step("reopened", "Now write a long story about a lighthouse.", restarts=True),
    ]
