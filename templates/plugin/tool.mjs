tool({{definition}}, async (args) => {
  // Write the body of {{name}} here.
  return { stub_for: "{{name}}", args };
});

