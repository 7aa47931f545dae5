from agent_adapter.schema import SchemaValidator

validator = SchemaValidator(
    {
        "type": "object",
        "properties": {"stars": {"type": "integer", "maximum": 5}, "note": {"type": "string"}},
        "required": ["stars"],
    }
)
reply = validator.repair({"stars": 6, "note": None})
print(reply)
print(validator.errors(reply))
