//! The requests to the token endpoint.

use futures_util::future::BoxFuture;
use jsonwebtoken::{Algorithm, AlgorithmFamily, EncodingKey, Header};
use oauth2::basic::{BasicClient, BasicErrorResponseType};
use oauth2::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, HttpRequest, HttpResponse,
    PkceCodeVerifier, RefreshToken, RequestTokenError, Scope, TokenResponse, TokenUrl,
};

use super::reach::Reach;
use super::refusal;
use super::vault::Login;
use crate::diagnose::Failure;
use crate::transport::Fetch;

const ASSERTION_SECONDS: i64 = 300;
/// A token is renewed this long before it expires, or a tenth of its life before if that is less.
const MARGIN_SECONDS: u64 = 30;

pub enum Grant {
    Code { code: String, verifier: PkceCodeVerifier, redirect_uri: String },
    Refresh(String),
    ClientCredentials,
}

pub struct Denied {
    pub failure: Failure,
    /// The authorization server will never take this grant or client again.
    pub is_final: bool,
}

impl From<Failure> for Denied {
    fn from(failure: Failure) -> Denied {
        Denied { failure, is_final: false }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.summary())]
struct Unsent(Failure);

/// Puts the library's requests through our client, and so into the wire log.
#[derive(Clone)]
struct Sender {
    setup: super::Setup,
    reporter: crate::monitor::Reporter,
    url: url::Url,
    step: &'static str,
}

impl AsyncHttpClient<'_> for Sender {
    type Error = Unsent;
    type Future = BoxFuture<'static, Result<HttpResponse, Unsent>>;

    fn call(&self, request: HttpRequest) -> Self::Future {
        let Sender { setup, reporter, url, step } = self.clone();
        let headers = request
            .headers()
            .iter()
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
        let fetch = Fetch { headers: headers.collect(), ..Fetch::post(url, "", request.body().clone().into()) };
        Box::pin(async move {
            let answer = Reach { setup: &setup, reporter: &reporter }.send(step, fetch).await.map_err(Unsent)?;
            let mut response = HttpResponse::new(with_numeric_life(&answer.body).unwrap_or(answer.body.into()));
            *response.status_mut() = answer.status.try_into().unwrap_or_default();
            Ok(response)
        })
    }
}

/// Some large providers give `expires_in` as a string, which the library refuses.
fn with_numeric_life(answer: &[u8]) -> Option<Vec<u8>> {
    let mut answer: serde_json::Value = serde_json::from_slice(answer).ok()?;
    answer["expires_in"] = answer.get("expires_in")?.as_str()?.parse::<u64>().ok()?.into();
    Some(answer.to_string().into())
}

/// The parameters of `private_key_jwt`, if the entry has a key.
fn assertion(reach: Reach, login: &Login) -> Result<Vec<(&'static str, String)>, Failure> {
    let Some(path) = reach.setup.get("private_key_file") else { return Ok(Vec::new()) };
    let sign = || -> Result<String, Box<dyn std::error::Error>> {
        let pem = crate::files::read_found(path.as_ref())?.into_bytes();
        let stated = reach.setup.get("algorithm").map(str::parse::<Algorithm>).transpose()?;
        let key = EncodingKey::from_ec_pem(&pem)
            .or_else(|_| EncodingKey::from_rsa_pem(&pem))
            .or_else(|_| EncodingKey::from_ed_pem(&pem))?;
        let algorithm = stated.unwrap_or(match key.family() {
            AlgorithmFamily::Ec => Algorithm::ES256,
            AlgorithmFamily::Ed => Algorithm::EdDSA,
            _ => Algorithm::RS256,
        });
        let (now, id) = (jiff::Timestamp::now().as_second(), &login.client.id);
        let claims = serde_json::json!({
            "iss": id, "sub": id, "aud": login.issuer, "iat": now, "exp": now + ASSERTION_SECONDS, "jti": CsrfToken::new_random().secret(),
        });
        Ok(jsonwebtoken::encode(&Header::new(algorithm), &claims, &key)?)
    };
    let signed = sign().map_err(|error| Failure::unusable(format!("The key {path} cannot sign: {error}"), ""))?;
    Ok(vec![
        ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".into()),
        ("client_assertion", signed),
    ])
}

/// `login` with the tokens that `grant` is worth.
pub async fn redeem(reach: Reach<'_>, login: Login, grant: Grant) -> Result<Login, Denied> {
    let (url, Login { client: known, .. }) = (reach.admitted(&login.token_endpoint).await?, &login);
    let mut client = BasicClient::new(ClientId::new(known.id.clone()))
        .set_token_uri(TokenUrl::from_url(url.clone()))
        .set_auth_type(if known.posts_secret { AuthType::RequestBody } else { AuthType::BasicAuth });
    let configured = reach.setup.get("client_secret").filter(|_| reach.setup.get("client_id") == Some(&known.id));
    if let Some(secret) = configured.or(known.secret.as_deref()) {
        client = client.set_client_secret(ClientSecret::new(secret.into()));
    }
    let mut more = assertion(reach, &login)?;
    more.push(("resource", login.resource.clone()));

    let step = if let Grant::Refresh(_) = grant { "refresh" } else { "token" };
    let send = Sender { setup: reach.setup.clone(), reporter: reach.reporter.clone(), url: url.clone(), step };
    // The three kinds of request share no trait.
    macro_rules! sent {
        ($request:expr) => {
            more.into_iter()
                .fold($request, |request, (name, value)| request.add_extra_param(name, value))
                .request_async(&send)
                .await
        };
    }
    let outcome = match grant {
        Grant::Code { code, verifier, redirect_uri } => {
            sent!(
                client
                    .exchange_code(AuthorizationCode::new(code))
                    .set_pkce_verifier(verifier)
                    .add_extra_param("redirect_uri", redirect_uri)
            )
        }
        Grant::Refresh(token) => sent!(client.exchange_refresh_token(&RefreshToken::new(token))),
        Grant::ClientCredentials => {
            sent!(client.exchange_client_credentials().add_scopes(login.scopes.iter().cloned().map(Scope::new)))
        }
    };
    let tokens = outcome.map_err(|error| match error {
        RequestTokenError::Request(Unsent(failure)) => failure.into(),
        RequestTokenError::ServerResponse(said) => Denied {
            // A configured secret may only be mistyped.
            is_final: *said.error() == BasicErrorResponseType::InvalidGrant
                || (known.is_ours && *said.error() == BasicErrorResponseType::InvalidClient),
            failure: refusal(
                format!("{} says {}", login.issuer, crate::text::excerpt(&said.to_string(), 500)),
                "",
                "Check the entry's oauth settings.",
            ),
        },
        RequestTokenError::Parse(error, _) => refusal(
            format!("The answer of {url} is not one of OAuth"),
            format!("Reading it failed: {error}."),
            "Read it in the wire log.",
        )
        .into(),
        _ => refusal(format!("{url} gave no token"), "Its answer is not one of OAuth.", "Read it in the wire log.")
            .into(),
    })?;
    let life = tokens.expires_in().map(|life| life.as_secs().min(u32::MAX.into()));
    Ok(Login {
        access_token: tokens.access_token().secret().clone(),
        refresh_token: tokens.refresh_token().map(|token| token.secret().clone()).or(login.refresh_token.clone()),
        renew_at: life
            .map(|life| jiff::Timestamp::now().as_second() + (life - MARGIN_SECONDS.min(life / 10)).cast_signed()),
        ..login
    })
}
