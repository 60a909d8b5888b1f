// A service inherits no variable from the shell that installs it. These are the ones that it may need.

export const CERTIFICATE_VARIABLES = ['AWS_CA_BUNDLE', 'NODE_EXTRA_CA_CERTS'];

/** These lead to the store and the alert address. */
export const isNetworkVariable = (name: string) =>
  /^(https?|no)_proxy$/i.test(name) || CERTIFICATE_VARIABLES.includes(name);

/** These change what the jobs do. */
export const isServiceVariable = (name: string) =>
  isNetworkVariable(name) ||
  /^(RELAY_(ALERT|HEARTBEAT|VAULT|RECOVERY|VERIFY)_|AWS_(ACCESS_|SECRET_|SESSION_|PROFILE$))/.test(
    name,
  );
