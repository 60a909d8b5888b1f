import helmet from 'helmet';

const SELF = "'self'";
const NONE = "'none'";

export const securityHeaders = helmet({
  contentSecurityPolicy: {
    // The defaults would upgrade requests to HTTPS, which this server does not speak.
    useDefaults: false,
    directives: {
      defaultSrc: NONE,
      scriptSrc: SELF,
      styleSrc: SELF,
      imgSrc: SELF,
      connectSrc: SELF,
      baseUri: NONE,
      formAction: NONE,
      frameAncestors: NONE,
      // With no policy allowed, the browser refuses to turn any string into markup.
      requireTrustedTypesFor: "'script'",
      trustedTypes: NONE,
    },
  },
  // That is for the proxy that ends TLS to decide.
  strictTransportSecurity: false,
  xFrameOptions: { action: 'deny' },
});
