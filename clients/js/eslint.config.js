import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "prefer-const": "error", "no-var": "error" } },
  // Each r.flag() reads another bit, so a chain of them repeats no condition.
  { rules: { "no-dupe-else-if": "off" } },
  { files: ["src/**"], languageOptions: { globals: globals["shared-node-browser"] } },
  {
    files: ["src/**"],
    rules: {
      "no-restricted-syntax": ["error", {
        selector: ":matches(IfStatement, WhileStatement, ForStatement, ConditionalExpression) > .test :matches(AssignmentExpression, UpdateExpression)",
        message: "Change state in a statement of its own, not in a condition.",
      }],
    },
  },
  { files: ["src/voice*.js"], languageOptions: { globals: globals.browser } },
  { files: ["test/**"], languageOptions: { globals: globals.node } },
];
