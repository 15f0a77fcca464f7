"""A FastMCP server whose tools take pydantic models. Usage: fastmcp_server.py [PORT]"""

import asyncio
import sys
from datetime import date
from enum import Enum
from typing import Annotated, Any, Literal

from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from mcp.types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult
from pydantic import BaseModel, Field

server = FastMCP("orders", instructions="Places orders.")


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


class Line(BaseModel):
    item: str
    quantity: int = Field(1, ge=1)
    size: Size | None = None


class Card(BaseModel):
    method: Literal["card"] = "card"
    digits: str


class Invoice(BaseModel):
    method: Literal["invoice"] = "invoice"
    days: int


class Order(BaseModel):
    lines: list[Line]
    payment: Annotated[Card | Invoice, Field(discriminator="method")]
    position: tuple[float, float] | None = None
    stock: dict[str, int] = {}
    due: date | None = None


class Section(BaseModel):
    heading: str
    parts: list["Section"] = []


@server.tool(tags={"shop"})
def place(order: Order) -> Order:
    """Returns the order as pydantic read it."""
    return order


@server.tool
def depth(outline: Section) -> int:
    """Counts the levels of an outline."""

    def levels(section: Section) -> int:
        return 1 + max(map(levels, section.parts), default=0)

    return levels(outline)


@server.tool
def route(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """Over HTTP, the server refuses this unless the region is mirrored in a header."""
    return f"routed to {region}"


@server.tool
async def count(steps: int, context: Context, pause: float = 0) -> str:
    """Reports progress."""
    for step in range(1, steps + 1):
        await context.report_progress(step, steps)
        await asyncio.sleep(pause)
    return "counted"


@server.tool
def confirm(context: Context) -> Any:
    """Asks a question in an input round."""
    if context.input_responses:
        return context.input_responses["colour"].model_dump_json(exclude_none=True)
    schema = {"type": "object", "properties": {"colour": {"type": "string"}}, "required": ["colour"]}
    question = ElicitRequest(params=ElicitRequestFormParams(message="Which colour?", requested_schema=schema))
    return InputRequiredResult(input_requests={"colour": question}, request_state="asked")


@server.tool
def refuse() -> str:
    """Fails."""
    raise ToolError("out of stock")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        server.run("http", host="127.0.0.1", port=int(sys.argv[1]), show_banner=False)
    else:
        server.run(show_banner=False)
