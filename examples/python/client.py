"""Calls an API for a user with requests-oauthlib, whose token URL is token-ledger's.

LEDGER_URL=... LEDGER_KEY_ID=... LEDGER_KEY=... python client.py CONNECTION API_URL
"""

import os
import sys
from http import HTTPStatus

import requests
from oauthlib.oauth2 import InvalidGrantError, TemporarilyUnavailableError, TokenExpiredError
from requests.adapters import HTTPAdapter
from requests_oauthlib import OAuth2Session
from urllib3 import Retry

TIMEOUT_S = 15


class Account:
    """One user's account at a provider. Any number of processes may have one for the same connection."""

    def __init__(self, ledger_url: str, key_id: str, key: str, connection: str) -> None:
        self._token_url = f"{ledger_url}/oauth/token"
        self._credentials = (key_id, key)
        self._connection = connection
        self._session = OAuth2Session(key_id)
        # On a 503, wait as long as Retry-After says. Unlike a provider's, this POST is safe to repeat.
        retry = Retry(total=2, allowed_methods=["POST"], status_forcelist=[503], raise_on_status=False)
        self._session.mount(self._token_url, HTTPAdapter(max_retries=retry))

    def get(self, url: str) -> requests.Response:
        if self._session.authorized:
            try:
                response = self._session.get(url, timeout=TIMEOUT_S)
                if response.status_code != HTTPStatus.UNAUTHORIZED:
                    return response
            except TokenExpiredError:
                pass
        # Once only: if this token is rejected too, asking again at once gives the same one.
        self._session.refresh_token(
            self._token_url, refresh_token=self._connection, auth=self._credentials, timeout=TIMEOUT_S
        )
        return self._session.get(url, timeout=TIMEOUT_S)


def main(connection: str, url: str) -> None:
    """Calls the API once for each line of standard input."""
    env = os.environ
    account = Account(env["LEDGER_URL"], env["LEDGER_KEY_ID"], env["LEDGER_KEY"], connection)
    for _ in sys.stdin:
        try:
            response = account.get(url)
        except InvalidGrantError:
            sys.exit("The user must connect the account again.")
        except TemporarilyUnavailableError as error:
            # The grant is still alive, so the user must not be signed out.
            sys.exit(f"Try again later. {error.description}")
        print(response.status_code, response.text)


if __name__ == "__main__":
    main(*sys.argv[1:])
