// A real OpenID Connect provider on loopback. tests/sign_on.py runs it: node provider.js PORT STATE_FILE
// The file holds the client's secret, the accounts and the faults, and is read at each request.
import { createHmac, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { readFileSync } from "node:fs";
import Provider from "oidc-provider";

const [port, stateFile] = process.argv.slice(2);
const state = () => JSON.parse(readFileSync(stateFile, "utf8"));
const newKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
const key = newKey(); // so starting again rotates the keys

const provider = new Provider(`http://localhost:${port}`, {
  clients: [{ client_id: "whytree", client_secret: state().secret, redirect_uris: ["http://127.0.0.1/"] }],
  jwks: { keys: [key.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  claims: { openid: ["sub"], profile: ["name", "preferred_username"], email: ["email"], groups: ["groups"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } }, // its own pages fetch fonts from another host
  renderError: (ctx, error) => (ctx.body = error),
  findAccount: (ctx, sub) => ({ accountId: sub, claims: () => ({ ...state().accounts[sub], sub }) }),
  async loadExistingGrant(ctx) {
    const grant = new provider.Grant({ clientId: "whytree", accountId: ctx.oidc.session.accountId });
    grant.addOIDCScope("openid profile email groups");
    await grant.save();
    return grant;
  },
});

// The servers' ports are not known beforehand.
provider.Client.prototype.redirectUriAllowed = (uri) => /^https?:\/\/127\.0\.0\.1:\d+\/console\/sign-on\/callback$/.test(uri);

// The page that asks who is signing in. It needs no password.
provider.use(async (ctx, next) => {
  if (ctx.path === "/favicon.ico") return (ctx.status = 204);
  if (!ctx.path.startsWith("/interaction/")) return next();
  const { account } = ctx.query;
  if (!account) {
    ctx.type = "html";
    ctx.body = "<!DOCTYPE html><form><label>Account <input name=account></label><button>Continue</button></form>";
    return;
  }
  const result = account in state().accounts ? { login: { accountId: account } } : { error: "access_denied" };
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
});

// The faults that `Provider.misbehave` describes.
let lastTokens;
provider.use(async (ctx, next) => {
  const { faults } = state();
  if (faults.hang === ctx.path) await new Promise(() => {});
  if (faults.repeat && ctx.path === "/token") return (ctx.body = lastTokens);
  await next();
  if (ctx.path === "/.well-known/openid-configuration") Object.assign(ctx.body, faults.description);
  if (ctx.path === "/me") Object.assign(ctx.body, faults.userinfo);
  if (ctx.path === "/token" && ctx.body.id_token) {
    if (faults.claims || faults.signature) ctx.body.id_token = altered(ctx.body.id_token, faults);
    lastTokens = ctx.body;
  }
});

function altered(token, { claims, signature = "own" }) {
  const [header, payload] = token.split(".", 2).map((part) => JSON.parse(Buffer.from(part, "base64url")));
  const [alg, signed] = {
    own: ["RS256", (text) => sign("sha256", text, key)],
    stranger: ["RS256", (text) => sign("sha256", text, newKey())],
    secret: ["HS256", (text) => createHmac("sha256", state().secret).update(text).digest()],
    none: ["none", () => Buffer.alloc(0)],
  }[signature];
  const encoded = (part) => Buffer.from(JSON.stringify(part, (_, value) => value ?? undefined)).toString("base64url");
  const text = `${encoded({ ...header, alg })}.${encoded({ ...payload, ...claims })}`;
  return `${text}.${signed(Buffer.from(text)).toString("base64url")}`;
}

provider.listen(Number(port), "127.0.0.1");
