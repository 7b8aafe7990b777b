// Checks docs/asyncapi.yml against AsyncAPI's own schema, then the [subject, payload] pairs on standard input
// against it. Every channel must have a sample.

import assert from "node:assert";
import { readFileSync } from "node:fs";
import specs from "@asyncapi/specs";
import Ajv from "ajv";
import addFormats from "ajv-formats";
import { parse } from "yaml";

const document = parse(readFileSync("docs/asyncapi.yml", "utf8"));
const ajv = addFormats(new Ajv({ strict: false, logger: false }));

function check(schema, value, what) {
  assert(ajv.validate(schema, value), `${what}: ${ajv.errorsText()} in ${JSON.stringify(value)}`);
}

const specification = specs.schemas[document.asyncapi];
// It bundles JSON Schema's own schema, which Ajv has already.
delete specification.definitions["http://json-schema.org/draft-07/schema"];
check(specification, document, "the document");
ajv.addSchema({ components: document.components }, "document");

function matches(address, subject) {
  const [pattern, tokens] = [address.split("."), subject.split(".")];
  return pattern.length === tokens.length && pattern.every((part, at) => part[0] === "{" || part === tokens[at]);
}

const unseen = new Set(Object.values(document.channels));
for (const [subject, payload] of JSON.parse(readFileSync(0, "utf8"))) {
  const channel = Object.values(document.channels).find(({ address }) => matches(address, subject));
  assert(channel, `no channel for ${subject}`);
  check(`document${Object.values(channel.messages)[0].payload.$ref}`, payload, subject);
  unseen.delete(channel);
}
assert.deepEqual([...unseen], [], "channels with no sample");
