// The pages of the examples and of the inspector, and the scripts for Node, under the rules of
// the JavaScript client. Run `npm ci` in clients/js first.
import client from "./clients/js/eslint.config.js";
import globals from "./clients/js/node_modules/globals/index.js";

export default [
  { ignores: ["clients"] },
  ...client,
  { languageOptions: { globals: globals.browser } },
  { files: ["bench/**", "**/testdata/**"], languageOptions: { globals: globals.node } },
];
