"""Single sign-on by OpenID Connect: an attempt to sign in, the provider, and the person whom it names."""
