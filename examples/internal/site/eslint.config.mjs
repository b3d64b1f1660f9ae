import client from "../../../clients/js/eslint.config.js";
import globals from "../../../clients/js/node_modules/globals/index.js";

export default [...client, { languageOptions: { globals: globals.browser } }];
