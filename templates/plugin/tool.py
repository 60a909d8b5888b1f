@tool({{definition}})
def tool_{{name}}(args):
    # Write the body of {{name}} here.
    return {"stub_for": "{{name}}", "args": args}


