"""What the functions, methods and operators of the DSL's library give and do."""
