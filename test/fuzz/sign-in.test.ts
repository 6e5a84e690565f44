import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { challengeIn } from "../../engine/auth/login-needed.ts";
import { saysLoginIsLost } from "../../engine/auth/lost-login.ts";
import { pastedRedirect } from "../../engine/auth/oauth/code-flow.ts";
import { LOST, NOT_LOST } from "../auth/wordings.ts";
import { check } from "../support/property.ts";

const among = (...values) => fc.constantFrom(...values);
const textOf = (characters, options) => fc.string({ unit: among(...characters), ...options });
const anyText = fc.string({ unit: "binary", maxLength: 60 });
const isLost = (text) => saysLoginIsLost(text, ["acme__linear", "linear"], ["acme__linear", "home__linear", "notes"]);

/** The same text to a reader: another case, width, kind of space or dash, or with an invisible character. */
function respelt(text, choices) {
  const spellings = (character) => {
    if (character === " ") return [" ", "  ", "\n", "\t", "\u00a0", "\u3000", " \r\n "];
    if (character === "-") return [..."-‐‑‒–—−﹣－"];
    if (!/[!-~]/.test(character)) return [character];
    const wide = String.fromCharCode(character.charCodeAt(0) + 0xfee0);
    return [character, character.toUpperCase(), character.toLowerCase(), wide, `${character}\u200b`];
  };
  return [...text].map((it, at) => spellings(it)[choices[at % choices.length] % spellings(it).length]).join("");
}

test("the verdict on a lost sign-in ignores case, spacing, width and kinds of dash", () => {
  const samples = [...LOST, ...NOT_LOST].filter((text) => text.length < 200);
  const words = [...new Set(samples.flatMap((text) => text.split(" ")))];
  const salad = fc.array(among(...words), { maxLength: 10 }).map((chosen) => chosen.join(" "));
  const choices = fc.array(fc.nat(62), { minLength: 1, maxLength: 40 });
  return check(
    fc.property(fc.oneof(among(...samples), salad), choices, anyText, (text, how, noise) => {
      assert.equal(isLost(respelt(text, how)), isLost(text));
      for (const veto of ["For example: ", 'MCP server "github": ', "No need to reauthenticate. "]) {
        assert.equal(isLost(`${veto}${text} ${noise}`), false);
      }
    }),
  );
});

test("a pasted redirect gives the code and state that were sent, and any other paste a code or a clear error", () => {
  const value = fc.oneof(textOf("aZ09-._~/+=&?#% é", { minLength: 1 }), fc.string({ minLength: 1 }));
  const forms = [
    (query) => `http://localhost:33418/callback?${query}`,
    (query) => `localhost:1/callback?${query}#_=_`,
    (query) => `?${query}`,
    (query) => query,
    (query) => `http://localhost/callback?${query.replaceAll("&", "&amp;")}`,
    (query) => `http://localhost/callback?${query}`.replace(/.{17}/g, "$& \n "),
  ];
  const wrappings = [(text) => text, (text) => ` "${text}"\r\n`, (text) => `<${text}>`, (text) => `\t'${text}' `];
  const extras = among("", "&iss=https://id.example/?tenant=1", "&scope=a+b");
  return check(
    fc.property(
      value,
      value,
      extras,
      among(...forms),
      among(...wrappings),
      anyText,
      (code, state, extra, form, wrap, noise) => {
        const query = `${new URLSearchParams({ code, state })}${extra}`;
        for (const pasted of [form(query), query.slice("code=".length)]) {
          const read = pastedRedirect(wrap(pasted));
          assert.deepEqual([read.get("code"), read.get("state")], [code, state]);
        }
        assert.equal(pastedRedirect(wrap(encodeURIComponent(code).replaceAll("'", "%27"))), code);
        assert.notEqual(pastedRedirect(noise), "");
      },
    ),
  );
});

test("a challenge is read as RFC 9110 writes it, whatever the other schemes say", () => {
  const token = textOf("abc_-.9", { minLength: 1 });
  const tricky = fc.array(among('"', "\\", ",", " ", "=", "Bearer ", "scope=x", 'error="y"', "https://a/?b=c"), {
    minLength: 1,
  });
  const written = fc.oneof(
    token.map((value) => ({ value, text: value })),
    tricky.map((parts) => ({ value: parts.join(""), text: `"${parts.join("").replace(/["\\]/g, "\\$&")}"` })),
  );
  const names = ["realm", "scope", "error", "error_description", "resource_metadata", "max_scope"];
  const parameters = fc.dictionary(among(...names), written);
  const other = fc.tuple(among("Basic", "DPoP", "Negotiate"), fc.oneof(parameters, among("YmVhcmVy", "a/Bearer+b==")));
  const others = fc.array(other, { maxLength: 2 });
  const style = fc.tuple(
    among(",", ", ", " ,\t", ", , "),
    among("=", " = "),
    among("toLowerCase", "toUpperCase", "trim"),
  );
  return check(
    fc.property(others, parameters, others, style, anyText, (before, own, after, [comma, equals, casing], noise) => {
      const pairs = (its) => Object.entries(its).map(([name, { text }]) => name[casing]() + equals + text);
      const header = [...before, ["Bearer", own], ...after]
        .map(([scheme, its]) => `${scheme[casing]()} ${typeof its === "string" ? its : pairs(its).join(comma)}`)
        .join(comma);
      const named = [own, ...[...before, ...after].map(([, its]) => its)].find((its) => its.resource_metadata);
      assert.deepEqual(challengeIn(header), {
        resourceMetadataUrl: named?.resource_metadata.value,
        scope: own.scope?.value,
        error: own.error?.value,
      });
      assert.ok(Object.values(challengeIn(noise + header + noise)).every((value) => value !== ""));
    }),
  );
});
