"""An API whose OpenAPI document FastAPI generates."""

import sys
from typing import Annotated

import uvicorn
from fastapi import FastAPI, Form, Header, HTTPException, Query
from pydantic import BaseModel

app = FastAPI(title="Orchard")


class Tree(BaseModel):
    name: str
    height: float | None = None
    grafts: list["Tree"] = []


@app.get("/trees/{name}", operation_id="findTree")
def find(name: str, tag: Annotated[list[str], Query()], x_team: Annotated[str, Header()]) -> list[str]:
    if name == "none":
        raise HTTPException(404, "No such tree")
    return [name, *tag, x_team]


@app.post("/trees", operation_id="plantTree")
def plant(tree: Tree) -> Tree:
    return tree


@app.put("/notes", operation_id="note")
def note(text: Annotated[str, Form()]) -> list[str]:
    return [text]


@app.delete("/trees/{number}", status_code=204)
def fell(number: int) -> None:
    pass


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]))
